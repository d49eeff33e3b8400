/*
 * /proc/cpuinfo, from the cpuid instruction, which the guest may run too.
 *
 * cpuid is slow under a hypervisor, so it is not asked until the file is first read.
 */
#include "sentry/proc/machine.h"

#include <cpuid.h>
#include <string.h>
#include <x86intrin.h>

#define EXTENDED 0x80000000U
#define FLAGS_BYTES 2048
#define OSXSAVE (1U << 27)
#define AVX_STATE 0x6U
#define AVX512_STATE 0xe6U

enum {
    EAX,
    EBX,
    ECX,
    EDX,
};

/* Linux's names for the bits of one register, from bit 0; "-" is a bit that is not shown. */
static const struct {
    unsigned leaf, subleaf, word;
    const char *names;
} feature_words[] = {
    {1, 0, EDX,
     "fpu vme de pse tsc msr pae mce cx8 apic - sep mtrr pge mca cmov pat pse36 pn clflush - dts "
     "acpi mmx fxsr sse sse2 ss ht tm"},
    {EXTENDED + 1, 0, EDX,
     "- - - - - - - - - - - syscall - - - - - - - - nx - mmxext - - fxsr_opt pdpe1gb rdtscp - lm"},
    {1, 0, ECX,
     "pni pclmulqdq - - - - - - - ssse3 - fma cx16 - - - - pcid - sse4_1 sse4_2 x2apic movbe "
     "popcnt - aes xsave - avx f16c rdrand hypervisor"},
    {EXTENDED + 1, 0, ECX,
     "lahf_lm - - - - abm sse4a misalignsse 3dnowprefetch - - xop - - - - fma4"},
    {7, 0, EBX,
     "fsgsbase - - bmi1 hle avx2 - smep bmi2 erms invpcid rtm - - - - avx512f avx512dq rdseed adx "
     "smap avx512ifma - clflushopt clwb - avx512pf avx512er avx512cd sha_ni avx512bw avx512vl"},
    {13, 1, EAX, "xsaveopt xsavec xgetbv1 xsaves"},
    {7, 1, EAX, "- - - - avx_vnni avx512_bf16"},
    {7, 0, ECX,
     "- avx512vbmi umip - - - avx512_vbmi2 - gfni vaes vpclmulqdq avx512_vnni avx512_bitalg - "
     "avx512_vpopcntdq - - - - - - - rdpid - - - - movdiri movdir64b"},
    {7, 0, EDX,
     "- - - - fsrm - - - avx512_vp2intersect - - - - - serialize - - - - - - - - avx512_fp16"},
};

struct cpu_description {
    char vendor[13];
    char name[49];
    char flags[FLAGS_BYTES];
    unsigned family, model, stepping, highest_leaf, cache_kibibytes, address_sizes;
    double megahertz;
};

const char *cpu_architecture(bool narrow)
{
    return narrow ? "i686" : "x86_64";
}
static uint64_t start_cycles;
static int64_t start_time;

void cpu_start_timing(void)
{
    start_time = clock_monotonic();
    start_cycles = __rdtsc();
}

/* A leaf that the processor lacks reads as zeros. */
static void query(unsigned leaf, unsigned subleaf, unsigned words[4])
{
    memset(words, 0, 4 * sizeof *words);
    __get_cpuid_count(leaf, subleaf, &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
}

/* Vector features are of use only if the host kernel saves their registers. */
static bool is_usable(const char *name, unsigned saved_state)
{
    unsigned needed = strncmp(name, "avx512", 6) == 0 ? AVX512_STATE
                      : strncmp(name, "avx", 3) == 0  ? AVX_STATE
                                                      : 0;
    return *name != '-' && (saved_state & needed) == needed;
}

static void describe_flags(char *flags, unsigned saved_state)
{
    for (size_t i = 0; i < ARRAY_SIZE(feature_words); i++) {
        unsigned words[4];
        query(feature_words[i].leaf, feature_words[i].subleaf, words);
        unsigned bits = words[feature_words[i].word];
        for (const char *name = feature_words[i].names; *name; bits >>= 1) {
            size_t length = strcspn(name, " ");
            if ((bits & 1) && is_usable(name, saved_state)) {
                *flags++ = ' ';
                flags = mempcpy(flags, name, length);
            }
            name += length + (name[length] == ' ');
        }
    }
}

static void describe(struct cpu_description *cpu)
{
    unsigned words[4];
    query(0, 0, words);
    cpu->highest_leaf = words[EAX];
    memcpy(cpu->vendor, (unsigned[]){words[EBX], words[EDX], words[ECX]}, sizeof cpu->vendor - 1);
    for (unsigned part = 0; part < 3; part++) {
        query(EXTENDED + 2 + part, 0, words);
        memcpy(cpu->name + part * sizeof words, words, sizeof words);
    }
    for (size_t end = strlen(cpu->name); end > 0 && cpu->name[end - 1] == ' '; end--)
        cpu->name[end - 1] = 0;
    query(EXTENDED + 6, 0, words);
    cpu->cache_kibibytes = words[ECX] >> 16;
    query(EXTENDED + 8, 0, words);
    cpu->address_sizes = words[EAX];

    query(1, 0, words);
    unsigned family = words[EAX] >> 8 & 0xf;
    cpu->family = family + (family == 0xf ? words[EAX] >> 20 & 0xff : 0);
    cpu->model = (words[EAX] >> 4 & 0xf) + (family >= 6 ? words[EAX] >> 12 & 0xf0 : 0);
    cpu->stepping = words[EAX] & 0xf;
    unsigned saved_state = 0;
    if (words[ECX] & OSXSAVE)
        __asm__("xgetbv" : "=a"(saved_state) : "c"(0) : "edx");
    describe_flags(cpu->flags, saved_state);
    cpu->megahertz =
        1000.0 * (double)(__rdtsc() - start_cycles) / (double)(clock_monotonic() - start_time);
}

int cpu_show_info(const struct proc_node *node, struct text *text)
{
    static struct cpu_description cpu;
    if (!cpu.highest_leaf)
        describe(&cpu);
    for (int n = machine_next_cpu(node, 0); n >= 0; n = machine_next_cpu(node, n + 1)) {
        text_printf(text,
                    "processor\t: %d\nvendor_id\t: %s\ncpu family\t: %u\nmodel\t\t: %u\n"
                    "model name\t: %s\nstepping\t: %u\ncpu MHz\t\t: %.3f\ncache size\t: %u KB\n",
                    n, cpu.vendor, cpu.family, cpu.model, cpu.name + strspn(cpu.name, " "),
                    cpu.stepping, cpu.megahertz, cpu.cache_kibibytes);
        text_printf(text,
                    "physical id\t: 0\nsiblings\t: %u\ncore id\t\t: %d\ncpu cores\t: %u\n"
                    "apicid\t\t: %d\ninitial apicid\t: %d\nfpu\t\t: yes\nfpu_exception\t: yes\n"
                    "cpuid level\t: %u\nwp\t\t: yes\nflags\t\t:%s\n",
                    machine.cpu_count, n, machine.cpu_count, n, n, cpu.highest_leaf, cpu.flags);
        text_printf(text,
                    "bogomips\t: %.2f\nclflush size\t: 64\ncache_alignment\t: 64\n"
                    "address sizes\t: %u bits physical, %u bits virtual\npower management:\n\n",
                    2 * cpu.megahertz, cpu.address_sizes & 0xff, cpu.address_sizes >> 8 & 0xff);
    }
    return 0;
}
