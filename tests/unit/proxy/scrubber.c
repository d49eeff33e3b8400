/* No secret comes back in a response, however it is spelt and wherever the stream is cut. */
#include "netstack/proxy/http/scrub.h"
#include "netstack/proxy/http/websocket.h"
#include "tests/unit/unit.h"

#define SECRET "made/up+tok"
#define KEY "made_Zk3q9XvT0bLw7RfYc2HnUe5JdA8sMp1GxV4o"
#define STARS "***********"

static struct buffer pending, input, output;
static struct websocket websocket;

static void start(void)
{
    scrub_register(SECRET, 0);
}

FIXTURE(start, NULL)

static const char *scrubbed(const char *text)
{
    static char copy[256];
    scrub_text(copy, stpcpy(copy, text) - copy);
    return copy;
}

static void release(size_t length)
{
    buffer_append(&output, buffer_data(&pending), length);
    buffer_consume(&pending, length);
}

/* What goes on when the text arrives in pieces of this size. */
static const char *streamed(const char *text, size_t piece)
{
    buffer_clear(&output);
    for (size_t at = 0; at < strlen(text); at += piece) {
        buffer_append(&pending, text + at, strnlen(text + at, piece));
        release(scrub_pending(&pending));
    }
    buffer_append(&output, "", 1);
    return buffer_data(&output);
}

static bool receive(const char *bytes, size_t length)
{
    buffer_append(&input, bytes, length);
    return websocket_scrub(&websocket, &input, &output);
}

static void expect_output(const char *bytes, size_t length)
{
    ck_assert_uint_eq(buffer_length(&output), length);
    ck_assert_mem_eq(buffer_data(&output), bytes, length);
}

TEST(every_occurrence_goes_and_nothing_else)
{
    ck_assert_str_eq(scrubbed(SECRET SECRET " made " SECRET), STARS STARS " made " STARS);
}

TEST(the_url_and_json_spellings_go)
{
    ck_assert_str_eq(scrubbed("made%2Fup%2Btok"), STARS "****");
    ck_assert_str_eq(scrubbed("made\\/up+tok"), STARS "*");
}

/* The secret with no, one and two bytes before it, and "!!" after it. */
TEST(base64_goes_at_each_alignment)
{
    ck_assert_str_eq(scrubbed("bWFkZS91cCt0b2shIQ=="), "**************shIQ==");
    ck_assert_str_eq(scrubbed("Om1hZGUvdXArdG9rISE="), "Om**************ISE=");
    ck_assert_str_eq(scrubbed("YTptYWRlL3VwK3RvayEh"), "YTp**************yEh");
}

TEST(a_secret_is_found_wherever_the_stream_is_cut)
{
    for (size_t piece = 1; piece < 20; piece++)
        ck_assert_str_eq(streamed("made" SECRET ".", piece), "made" STARS ".");
}

TEST(only_what_could_start_a_secret_waits)
{
    ck_assert_str_eq(streamed("event\n", 100), "event\n");
    ck_assert_str_eq(streamed("he made/", 100), "he ");
}

TEST(a_cut_hides_a_telling_start_of_a_secret)
{
    streamed("made", 100);
    scrub_cut_short(&pending);
    ck_assert_mem_eq(buffer_data(&pending), "made", 4);
    streamed("/up+to", 100);
    scrub_cut_short(&pending);
    ck_assert_mem_eq(buffer_data(&pending), STARS, 10);
}

TEST(every_long_part_goes_wherever_it_lies_and_the_stream_is_cut)
{
    scrub_register(KEY, 0);
    for (int start = 0; start < (int)strlen(KEY); start++) {
        for (int length = 1; start + length <= (int)strlen(KEY); length++) {
            char text[64];
            char expected[64];
            int margin = 1 + start % 7;
            snprintf(text, sizeof(text), "%*s%.*s\n", margin, "", length, &KEY[start]);
            memcpy(expected, text, sizeof(text));
            memset(expected + margin, '*', length < 12 ? 0 : length);
            ck_assert_str_eq(scrubbed(text), expected);
            for (size_t piece = 1; piece < 30; piece += 4)
                ck_assert_str_eq(streamed(text, piece), expected);
        }
    }
}

TEST(a_long_part_goes_in_other_spellings)
{
    scrub_register("made_Zk3q9XvT0bLw7RfY/~~~>>>Ue5JdA8sMp1GxV4o", 0);
    static const char *const spellings[] = {
        "OVh2VDBiTHc3UmZZ",         "MGJMdzdSZlkvfn5-Pj4-", "3958765430624c7737526659",
        "3958765430624C7737526659", "w7RfY%2f~~~%3e%3e%3e", "0bLw7RfY\\/~~~",
    };
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
        ck_assert_uint_eq(strspn(scrubbed(spellings[i]), "*"), strlen(spellings[i]));
}

TEST(what_is_public_of_a_secret_stays_unless_the_whole_is_there)
{
    scrub_register("sk-ant-api03-" KEY, 0);
    ck_assert_str_eq(scrubbed("sk-ant-api03-..."), "sk-ant-api03-...");
    scrub_register("first.lastname:pass", strlen("first.lastname"));
    ck_assert_str_eq(scrubbed("first.lastname: pass"), "first.lastname: pass");
    ck_assert_str_eq(scrubbed("first.lastname:pass"), STARS "********");
}

TEST(a_part_is_found_across_fragments)
{
    scrub_register(KEY, 0);
    ck_assert(receive(BYTES("\x01\x07<9XvT0b"
                            "\x80\x07Lw7RfY>")));
    expect_output(BYTES("\x01\x01<"
                        "\x80\x0d" STARS "*>"));
}

TEST(runs_that_overlap_without_end_are_not_held_without_end)
{
    scrub_register("abababababababab", 0);
    for (size_t i = 0; i < 40; i++) {
        for (size_t j = 0; j < 1000; j++)
            buffer_append(&pending, "ab", 2);
        release(scrub_pending(&pending));
    }
    ck_assert_uint_le(buffer_length(&pending), 32 * KIB);
    ck_assert_ptr_null(memchr(buffer_data(&output), 'a', buffer_length(&output)));
}

TEST(a_secret_that_holds_another_goes_whole)
{
    scrub_register("me:" SECRET ":rest", 0);
    ck_assert_str_eq(scrubbed("me:" SECRET ":rest"), "***" STARS "*****");
    for (size_t piece = 1; piece < 20; piece++)
        ck_assert_str_eq(streamed("me:" SECRET ":rest.", piece), "***" STARS "*****.");
}

TEST(a_secret_goes_though_the_message_ends_inside_one_that_holds_it)
{
    scrub_register(SECRET ":rest", strlen(SECRET));
    ck_assert(receive(BYTES("\x81\x0c" SECRET ":")));
    expect_output(BYTES("\x81\x0c" STARS ":"));
}

TEST(a_secret_is_found_across_fragments_with_a_ping_between_them)
{
    ck_assert(receive(BYTES("\x01\x05<made"
                            "\x89\x0b" SECRET "\x80\x08/up+tok>")));
    expect_output(BYTES("\x01\x01<"
                        "\x89\x0b" STARS "\x80\x0c" STARS ">"));
}

TEST(a_frame_of_126_bytes_has_a_long_length_and_may_arrive_in_pieces)
{
    char frame[4 + 126] = "\x82\x7e\0\x7e";
    for (size_t i = 0; i < sizeof(frame); i++)
        ck_assert(receive(frame + i, 1));
    expect_output(frame, sizeof(frame));
}

TEST(a_compressed_or_masked_frame_cannot_be_searched)
{
    ck_assert(!receive(BYTES("\xc1\x01x")));
    buffer_clear(&input);
    ck_assert(!receive(BYTES("\x81\x81\1\2\3\4x")));
}

TEST(a_frame_of_65536_bytes_has_the_longest_length)
{
    static const char frame[10 + 65536] = "\x82\x7f\0\0\0\0\0\1\0\0";
    ck_assert(receive(frame, sizeof(frame)));
    expect_output(frame, sizeof(frame));
}
