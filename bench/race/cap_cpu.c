/* Shows every contestant the same older CPU. ONNX Runtime and XNNPACK have no setting for that, but
 * all of them ask the CPUID instruction, which Linux can trap for a process that requests it. */
#include "race.h"

#ifdef __x86_64__

#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

typedef struct answer {
    unsigned eax, ebx, ecx, edx;
} answer;

enum { FEATURES_LEAF = 7 };
/* Bits of EDX that GCC and Clang name differently. */
enum { VP2INTERSECT = 1 << 8, FP16_AND_AMX = 0xF << 22 };
/* For each subleaf: all of AVX-512, AVX10 and AMX, and the extensions to AVX2 that came later. */
static answer hidden[] = {
    {0, bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL,
     bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ |
         bit_GFNI,
     VP2INTERSECT | FP16_AND_AMX},
    {~0U, ~0U, ~0U, ~0U}};

static bool allow_cpuid(bool allowed)
{
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed) == 0;
}

static void answer_cpuid(int number, siginfo_t *info, void *context)
{
    static const unsigned char cpuid[] = {0x0f, 0xa2};
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL ||
        memcmp((void *)registers[REG_RIP], cpuid, sizeof cpuid) != 0) {
        (void)signal(number, SIG_DFL); /* A real fault, which now happens again. */
        return;
    }
    const unsigned leaf = (unsigned)registers[REG_RAX], subleaf = (unsigned)registers[REG_RCX];
    const answer mask = leaf == FEATURES_LEAF && subleaf < 2 ? hidden[subleaf] : (answer){0};
    answer real;
    allow_cpuid(true);
    __cpuid_count(leaf, subleaf, real.eax, real.ebx, real.ecx, real.edx);
    allow_cpuid(false);
    registers[REG_RAX] = real.eax & ~mask.eax;
    registers[REG_RBX] = real.ebx & ~mask.ebx;
    registers[REG_RCX] = real.ecx & ~mask.ecx;
    registers[REG_RDX] = real.edx & ~mask.edx;
    registers[REG_RIP] += sizeof cpuid;
}

bool can_cap_cpu(void)
{
    return allow_cpuid(syscall(SYS_arch_prctl, ARCH_GET_CPUID, 0));
}

static void cap_cpu(int argc, char **argv, char **environment)
{
    static const char key[] = "RACE_CPU=";
    (void)argc, (void)argv;
    while (*environment && strncmp(*environment, key, strlen(key)) != 0)
        environment++;
    if (!*environment)
        return;
    const char *cap = *environment + strlen(key);
    if (strcmp(cap, "avx2-vnni") == 0)
        hidden[1].eax &= ~(unsigned)bit_AVXVNNI;
    else if (strcmp(cap, "avx2") != 0)
        die("RACE_CPU must be avx2 or avx2-vnni");
    const struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) != 0 || !allow_cpuid(false))
        die("this machine cannot trap CPUID, which RACE_CPU needs");
}

/* Libraries ask in their constructors, and this runs before those. */
__attribute__((section(".preinit_array"), used)) static __typeof__(cap_cpu) *const first = cap_cpu;

#else

bool can_cap_cpu(void)
{
    return false;
}

#endif
