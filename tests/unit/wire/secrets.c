/* What the search of include/wire/secrets.h hides in a file of a given name, and what it leaves. */
#include "wire/secrets.h"
#include "tests/unit/unit.h"

#define PASSWORD "hunter2secret"
#define RANDOM "q7Zr4Lw9Xk2Vb8Nc5Md1Tf6Hg3Js0PaYe4Ui"
#define HEX "9f86d081884c7d659a2feaa0c55ad0159f86d081"
#define TOKEN "ghp_" RANDOM
#define KEY "-----BEGIN PRIVATE KEY-----\n" RANDOM RANDOM "\n-----END PRIVATE KEY-----\n"

struct sample {
    const char *path;
    const char *text;
};

static const char *shown(struct sample sample)
{
    static char copy[512];
    bool marks[sizeof(copy)] = {0};
    size_t length = stpcpy(copy, sample.text) - copy;
    struct secret_search search = {.scope = secret_scope_of(sample.path)};
    secrets_mark(&search, copy, length, marks);
    secrets_replace(copy, length, marks);
    return copy;
}

TEST(secrets_go_and_the_rest_stays)
{
    static const struct sample samples[] = {
        {"auth.json",
         "{\"github-oauth\":{\"a.test\":\"" HEX "\"},\"kept\":\"9f86d081884c7d659a\"}"},
        {"auth.json", "{\"bearer\": {\n\"kept.test\": \"" PASSWORD "\", \"b\": \"" RANDOM "\"}}"},
        {"a.yml", "a:\n  tokens:\n    github: " HEX "\n  b: kept9f86d081884c7d659a\n"},
        {"app/local_settings.py", "kept = '" TOKEN "'\nSECRET_KEY = '" PASSWORD "'\n"},
        {"app/secrets.py", "kept = '" TOKEN "'"},
        {"app/config.local.js", "module.exports={kept:'" TOKEN "'}"},
        {"bin/deploy.sh", "#!/bin/sh\nkept " TOKEN},
        {"bin/deploy", "#!/bin/sh\nkept " TOKEN},
        {"app/config.mk", "kept=" TOKEN},
        {"k.py", "kept = '''" KEY "'''"},
        {"wp-config.php",
         "<?php\ndefine('A', 'kept');\nb();\ndefine( 'DB_PASSWORD', '" PASSWORD "' );\n"},
        {"app/config.php", "$kept['password'] = '" PASSWORD "';"},
        {"src/secrets.h", "#define A \"kept\"\n#define WIFI_PASSWORD \"" PASSWORD "\"\n"},
        {"src/secrets.h", "char kept, password[] = \"" PASSWORD "\";"},
        {"config/dev.secret.exs", "config :kept, password: \"" PASSWORD "\""},
        {"main.tf", "a = \"kept\"\npassword = \"" PASSWORD "\""},
        {"env/test/terraform.tfvars", "kept=\"" TOKEN "\"\npassword = \"" PASSWORD "\""},
        {"tests/prod.env", "kept=" TOKEN},
        {"tests/.secrets", "kept=" TOKEN},
        {"vendor/creds.json", "{\"kept\":\"" TOKEN "\"}"},
        {"a.csv", "kept,Secret access key\r\nAKIA"
                  "Q3EGRT5YHN7UJM2K," RANDOM "/a+b\r\n"},
        {"cookies.txt", "#HttpOnly_a.test\tFALSE\t/\tTRUE\t0\tkept\t" PASSWORD "\n"},
        {".env.example", "A=kept\nDB_PASSWORD=" PASSWORD},
    };
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        const char *text = shown(samples[i]);
        ck_assert_msg(!strstr(text, PASSWORD) && !strstr(text, RANDOM) && !strstr(text, HEX) &&
                          strstr(text, "kept"),
                      "%s: %s", samples[i].path, text);
    }
}

TEST(code_names_packages_and_fixtures_stay_whole)
{
    static const struct sample samples[] = {
        {"main.tf", "password = random_password.db1.result\nsecret = aws_thing.s3.id\n"},
        {"schema.sql", "UPDATE u SET password = crypt(p, gen_salt('bf'));"},
        {"a.unknown", "password = model.Password1;\nSET password = crypt(p, salt);"},
        {"Login.razor", "password = model.Password1;"},
        {"login.twig", "{% set password = form.password1 %}"},
        {"design-token.json", "{\"color\":\"#1a2b3c\",\"token\":\"color.primary.500\"}"},
        {"token.json", "{\"color\":\"#1a2b3c\",\"token\":\"color.primary.500\"}"},
        {"key-bindings.json", "{\"id\":\"550e8400-e29b-41d4-a716-446655440000\"}"},
        {"a.json", "{\"oauth\":{\"clientId\":\"" HEX "\"},\"b\":\"" HEX "\"}"},
        {"a.yml", "auth:\n  mode: basic\nrevision: " HEX "\n"},
        {"a.tsv", "a\tTRUE\t/b\tc\t0\td\t" PASSWORD "\n"},
        {".env.example", "PORT=3000\n"},
        {"src/config.py", "password = typed1\nPASSWORD = 'db_password'\n"},
        {"src/client.py", "a = '" TOKEN "'"},
        {"tests/test_secrets.py", "a = '" TOKEN "'"},
        {"tests/key.txt", KEY},
        {"tests/fixtures/prod.env", "A=" TOKEN},
        {"vendor/package/creds.json", "{\"a\":\"" TOKEN "\"}"},
        {"node_modules/package/config.js", "a = '" TOKEN "'"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
        ck_assert_str_eq(shown(samples[i]), samples[i].text);
}
