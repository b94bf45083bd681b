# Shared by the scripts: moves to the project's root, and installs what is missing on Debian or Ubuntu.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(gcc libc6-dev cmake ninja-build)
engine_packages=(llvm-19-dev libtcc-dev)

install_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system, so assuming that it has the like of: $*" >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian 12's NumPy is 1.24, and plans mean NumPy 2. This puts an environment that has it first on $PATH.
enter_python_environment() {
    local venv=$PWD/build/venv
    if ! cmp -s scripts/requirements.txt "$venv/requirements.txt"; then
        PATH=/usr/bin:$PATH python3 -m venv "$venv"
        "$venv/bin/pip" install -q --disable-pip-version-check -r scripts/requirements.txt
        cp scripts/requirements.txt "$venv"
    fi
    export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
}

# configure FOLDER [CMAKE OPTION]...: through Ninja, unless the folder already has its generator.
configure() {
    CMAKE_GENERATOR=Ninja cmake --log-level=WARNING -B "$@"
}

# Sets $peers to the environment that holds the benchmarks' peers, and makes it if need be.
find_peers() {
    command -v micromamba >/dev/null || { echo "The peers come from conda-forge: install micromamba first." >&2; exit 1; }
    micromamba run -n kiln-peers true 2>/dev/null ||
        micromamba create -q -y -n kiln-peers -c conda-forge python=3.12 numpy scipy libxsmm=1.17 onednn openblas \
            mkl mkl-include pytorch-cpu onnx "onnxruntime=*=*cpu*" jax >&2
    peers=$(micromamba run -n kiln-peers printenv CONDA_PREFIX)
}
