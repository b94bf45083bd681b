/* Lets x86-64-v4 output run on a processor with only AVX2: `gcc -include avx512_on_avx2.h`. Each AVX-512
 * builtin of gcc becomes a loop over lanes, as Intel's manual defines the instruction, and dispatch is
 * told that the processor has every feature. */
#pragma GCC diagnostic ignored "-Wpsabi"
#pragma GCC diagnostic ignored "-Wshadow"

#define target(features) target("avx2,fma,bmi,bmi2")
#define __builtin_cpu_supports(feature) 1
/* No register holds these vectors. Without the barrier, it takes the pragma to keep products apart. */
#define __asm__(...)
#pragma GCC optimize("fp-contract=off")

#define LANES_OF(v) (int)(sizeof(v) / sizeof(v)[0])
#define VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes)))
/* A vector like `model` whose lane `l_` is `lane` where the mask has a bit, and else the model's. */
#define LANEWISE(model, mask, lane) \
    __extension__({ \
        __auto_type r_ = (model); \
        for (int l_ = 0; l_ < LANES_OF(r_); l_++) \
            if ((mask) >> l_ & 1) r_[l_] = (lane); \
        r_; \
    })

#define COMPARE(a, b, predicate, mask) \
    __extension__({ \
        __auto_type x_ = (a); \
        __auto_type y_ = (b); \
        unsigned bits_ = 0; \
        for (int l_ = 0; l_ < LANES_OF(x_); l_++) \
            bits_ |= (unsigned)((predicate) == 0   ? x_[l_] == y_[l_] \
                                : (predicate) == 1 ? x_[l_] < y_[l_] \
                                : (predicate) == 2 ? x_[l_] <= y_[l_] \
                                : (predicate) == 3 ? x_[l_] != x_[l_] || y_[l_] != y_[l_] \
                                                   : x_[l_] != y_[l_]) \
                     << l_; \
        bits_ &(mask); \
    })
#define BLEND(a, b, mask) LANEWISE(a, mask, (b)[l_])
#define LOAD(p, source, mask) \
    __extension__({ \
        __auto_type r_ = (source); \
        for (int l_ = 0; l_ < LANES_OF(r_); l_++) \
            if ((mask) >> l_ & 1) \
                __builtin_memcpy(&r_[l_], (const char *)(p) + l_ * sizeof r_[0], sizeof r_[0]); \
        r_; \
    })
#define STORE(p, a, mask) \
    __extension__({ \
        __auto_type x_ = (a); \
        for (int l_ = 0; l_ < LANES_OF(x_); l_++) \
            if ((mask) >> l_ & 1) __builtin_memcpy((char *)(p) + l_ * sizeof x_[0], &x_[l_], sizeof x_[0]); \
    })
#define FMA(name, a, b, c, mask) LANEWISE(a, mask, __builtin_##name((a)[l_], (b)[l_], (c)[l_]))
#define MAXIMUM(a, b, source, mask, rounding) LANEWISE(source, mask, (a)[l_] > (b)[l_] ? (a)[l_] : (b)[l_])
#define MINIMUM(a, b, source, mask, rounding) LANEWISE(source, mask, (a)[l_] < (b)[l_] ? (a)[l_] : (b)[l_])
#define EXTRACT(a, n, source, mask) LANEWISE(source, mask, (a)[(n)*LANES_OF(r_) + l_])
#define REPEAT(a, source, mask) LANEWISE(source, mask, (a)[l_ % LANES_OF(a)])

#define __builtin_ia32_cmpps128_mask COMPARE
#define __builtin_ia32_loadups128_mask LOAD
#define __builtin_ia32_storeups128_mask STORE
#define __builtin_ia32_cmppd128_mask COMPARE
#define __builtin_ia32_loadupd128_mask LOAD
#define __builtin_ia32_storeupd128_mask STORE
#define __builtin_ia32_cmpd128_mask COMPARE
#define __builtin_ia32_cmpq128_mask COMPARE
#define __builtin_ia32_blendmps_128_mask BLEND
#define __builtin_ia32_blendmpd_128_mask BLEND
#define __builtin_ia32_blendmd_128_mask BLEND
#define __builtin_ia32_blendmq_128_mask BLEND
#define __builtin_ia32_cmpps256_mask COMPARE
#define __builtin_ia32_loadups256_mask LOAD
#define __builtin_ia32_storeups256_mask STORE
#define __builtin_ia32_cmppd256_mask COMPARE
#define __builtin_ia32_loadupd256_mask LOAD
#define __builtin_ia32_storeupd256_mask STORE
#define __builtin_ia32_cmpd256_mask COMPARE
#define __builtin_ia32_cmpq256_mask COMPARE
#define __builtin_ia32_blendmps_256_mask BLEND
#define __builtin_ia32_blendmpd_256_mask BLEND
#define __builtin_ia32_blendmd_256_mask BLEND
#define __builtin_ia32_blendmq_256_mask BLEND
#define __builtin_ia32_cmpps512_mask(a, b, predicate, mask, rounding) COMPARE(a, b, predicate, mask)
#define __builtin_ia32_loadups512_mask LOAD
#define __builtin_ia32_storeups512_mask STORE
#define __builtin_ia32_cmppd512_mask(a, b, predicate, mask, rounding) COMPARE(a, b, predicate, mask)
#define __builtin_ia32_loadupd512_mask LOAD
#define __builtin_ia32_storeupd512_mask STORE
#define __builtin_ia32_cmpd512_mask COMPARE
#define __builtin_ia32_cmpq512_mask COMPARE
#define __builtin_ia32_blendmps_512_mask BLEND
#define __builtin_ia32_blendmpd_512_mask BLEND
#define __builtin_ia32_blendmd_512_mask BLEND
#define __builtin_ia32_blendmq_512_mask BLEND
#define __builtin_ia32_blendmb_128_mask BLEND
#define __builtin_ia32_ucmpb128_mask(a, b, predicate, mask) \
    COMPARE((VECTOR_OF(unsigned char, 16))(a), (VECTOR_OF(unsigned char, 16))(b), predicate, mask)
#define __builtin_ia32_vfmaddps512_mask(a, b, c, mask, rounding) FMA(fmaf, a, b, c, mask)
#define __builtin_ia32_sqrtps512_mask(a, source, mask, rounding) \
    LANEWISE(source, mask, __builtin_sqrtf((a)[l_]))
#define __builtin_ia32_maxps512_mask MAXIMUM
#define __builtin_ia32_minps512_mask MINIMUM
#define __builtin_ia32_vfmaddpd512_mask(a, b, c, mask, rounding) FMA(fma, a, b, c, mask)
#define __builtin_ia32_sqrtpd512_mask(a, source, mask, rounding) \
    LANEWISE(source, mask, __builtin_sqrt((a)[l_]))
#define __builtin_ia32_maxpd512_mask MAXIMUM
#define __builtin_ia32_minpd512_mask MINIMUM
#define __builtin_ia32_pmovzxbd512_mask(a, source, mask) LANEWISE(source, mask, (unsigned char)(a)[l_])
#define __builtin_ia32_pmovzxbq512_mask __builtin_ia32_pmovzxbd512_mask
#define __builtin_ia32_movntps512(p, a) (*(VECTOR_OF(float, 64) *)(p) = (a))
#define __builtin_ia32_ps512_256ps(a) LANEWISE((VECTOR_OF(float, 64)){0} + __builtin_nanf(""), 0xff, (a)[l_])
#define __builtin_ia32_insertf32x8_mask(a, b, n, source, mask) \
    LANEWISE(source, mask, l_ / 8 == (n) ? (b)[l_ % 8] : (a)[l_])
#define __builtin_ia32_extractf32x8_mask EXTRACT
#define __builtin_ia32_extractf64x4_mask EXTRACT
#define __builtin_ia32_extractf64x2_512_mask EXTRACT
#define __builtin_ia32_extractf32x4_mask EXTRACT
#define __builtin_ia32_broadcastf32x4_512 REPEAT
#define __builtin_ia32_broadcastf32x8_512_mask REPEAT
