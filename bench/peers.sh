# Sourced by the benchmarks after scripts/common.sh. Installs the peers at $peers, and builds kiln.

install_packages "${build_packages[@]}" "${engine_packages[@]}" g++ clang-22 libeigen3-dev
find_peers

if [[ ! -v KILN_BUILD ]]; then
    configure build >&2
    cmake --build build --target kiln kiln_shared >&2
fi
