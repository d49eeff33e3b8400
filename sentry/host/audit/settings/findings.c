/* Collecting and printing findings. docs/audit.md describes the JSON: add fields, rename none. */
#include "findings.h"

#include <unistd.h>

static const struct {
    const char *name;
    const char *colour;
} SEVERITIES[SEVERITY_TOTAL] = {
    [SEVERITY_SERIOUS] = {"serious", "\033[1;31m"},
    [SEVERITY_WARNING] = {"warning", "\033[33m"},
    [SEVERITY_UNKNOWN] = {"unknown", "\033[36m"},
    [SEVERITY_OK] = {"ok", "\033[32m"},
};

static const struct {
    const char *name;
    const char *heading;
} QUESTIONS[QUESTION_TOTAL] = {
    [QUESTION_ENFORCES] = {"enforces", "What enforces it?"},
    [QUESTION_INSIDE] = {"inside", "What is inside it?"},
    [QUESTION_CHANGES] = {"changes", "Who can change it?"},
};

struct finding *audit_add(struct audit *audit, enum question question, enum severity severity,
                          const char *id, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_format_list(format, arguments);
    va_end(arguments);
    audit->findings = grow(audit->findings, audit->count, sizeof *audit->findings);
    audit->findings[audit->count] = (struct finding){
        .question = question, .severity = severity, .id = id, .text = text, .remedy = remedy};
    return &audit->findings[audit->count++];
}

static size_t count_with(const struct audit *audit, enum severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < audit->count; i++)
        count += audit->findings[i].severity == severity;
    return count;
}

static struct audit sorted(const struct audit *audit)
{
    struct audit result = *audit;
    result.findings = allocate(audit->count, sizeof *result.findings);
    result.count = 0;
    for (enum question question = 0; question < QUESTION_TOTAL; question++) {
        for (enum severity severity = 0; severity < SEVERITY_TOTAL; severity++) {
            for (size_t i = 0; i < audit->count; i++) {
                const struct finding *finding = &audit->findings[i];
                if (finding->question == question && finding->severity == severity)
                    result.findings[result.count++] = *finding;
            }
        }
    }
    return result;
}

static void print_finding(const struct finding *finding, bool coloured)
{
    printf("  %s%-7s%s  ", coloured ? SEVERITIES[finding->severity].colour : "",
           SEVERITIES[finding->severity].name, coloured ? "\033[m" : "");
    if (finding->key)
        printf("%s%s: ", text_escape(finding->key),
               finding->line ? text_format(" (line %u)", finding->line) : "");
    puts(text_escape(finding->text));
    if (finding->remedy)
        printf("%11s-> %s\n", "", text_escape(finding->remedy));
}

static void print_text(const struct audit *audit)
{
    bool coloured = colour_wanted(STDOUT_FILENO);
    printf("%s (%s)\n", text_escape(audit->subject), audit->kind);
    for (size_t i = 0; i < audit->count; i++) {
        const struct finding *finding = &audit->findings[i];
        if (i == 0 || finding->question != finding[-1].question)
            printf("\n%s\n", QUESTIONS[finding->question].heading);
        print_finding(finding, coloured);
    }
    size_t warnings = count_with(audit, SEVERITY_WARNING);
    printf("\n%zu serious, %zu warning%s, %zu unknown\n", count_with(audit, SEVERITY_SERIOUS),
           warnings, warnings == 1 ? "" : "s", count_with(audit, SEVERITY_UNKNOWN));
}

static void print_json(const struct audit *audit)
{
    printf("  {\"subject\": %s, \"kind\": %s, \"findings\": [", text_json(audit->subject),
           text_json(audit->kind));
    for (size_t i = 0; i < audit->count; i++) {
        const struct finding *finding = &audit->findings[i];
        printf("%s\n    {\"id\": %s, \"severity\": \"%s\", \"question\": \"%s\", \"key\": %s, "
               "\"line\": %s, \"text\": %s, \"remedy\": %s}",
               i ? "," : "", text_json(finding->id), SEVERITIES[finding->severity].name,
               QUESTIONS[finding->question].name, finding->key ? text_json(finding->key) : "null",
               finding->line ? text_format("%u", finding->line) : "null", text_json(finding->text),
               finding->remedy ? text_json(finding->remedy) : "null");
    }
    fputs("\n  ]}", stdout);
}

int audits_print(const struct audit *audits, size_t count, bool json)
{
    size_t serious = 0;
    fputs(json ? "{\"audits\": [\n" : "", stdout);
    for (size_t i = 0; i < count; i++) {
        struct audit audit = sorted(&audits[i]);
        serious += count_with(&audit, SEVERITY_SERIOUS);
        if (i > 0)
            fputs(json ? ",\n" : "\n", stdout);
        (json ? print_json : print_text)(&audit);
    }
    if (json)
        printf("\n], \"serious\": %zu}\n", serious);
    return serious > 0;
}
