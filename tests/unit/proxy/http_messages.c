/* Reading and framing one HTTP/1 message, against RFC 9112. */
#include "netstack/proxy/http/http_message.h"
#include "tests/unit/unit.h"

#define POST "POST /p HTTP/1.1\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"

static struct http_message message;
static struct buffer input, output;

static void pass_body_on(UNUSED void *context, const char *bytes, size_t length)
{
    http_write_body(&message, bytes, length, &output);
}

static void begin(llhttp_type_t type)
{
    buffer_clear(&input);
    buffer_clear(&output);
    http_message_begin(&message, type, pass_body_on, NULL);
}

static enum http_step feed(const char *bytes, size_t length)
{
    buffer_append(&input, bytes, length);
    enum http_step step = http_message_parse(&message, &input);
    return step == HTTP_STEP_HEAD ? http_message_parse(&message, &input) : step;
}

static enum http_step parse(llhttp_type_t type, const char *text)
{
    begin(type);
    return feed(text, strlen(text));
}

static bool refuses(const char *headers)
{
    begin(HTTP_REQUEST);
    buffer_printf(&input, POST "%s\r\n", headers);
    return http_message_parse(&message, &input) == HTTP_STEP_ERROR;
}

TEST(a_head_may_arrive_a_byte_at_a_time)
{
    static const char text[] = POST "One:  a b \t\r\nEmpty:\r\none: c\r\n\r\n";
    size_t count;
    begin(HTTP_REQUEST);
    for (const char *at = text; *at; at++)
        ck_assert_int_eq(feed(at, 1), at[1] ? HTTP_STEP_MORE : HTTP_STEP_END);
    ck_assert_str_eq(message.text, "/p");
    ck_assert_pstr_eq(http_message_find(&message, "EMPTY", NULL), "");
    ck_assert_pstr_eq(http_message_find(&message, "ONE", &count), "a b");
    ck_assert_uint_eq(count, 2);
}

TEST(the_next_request_is_left_in_the_input)
{
    ck_assert_int_eq(parse(HTTP_REQUEST, POST "Content-Length: 2\r\n\r\nabGET"), HTTP_STEP_END);
    ck_assert_uint_eq(buffer_length(&output), 2);
    ck_assert_uint_eq(buffer_length(&input), 3);
}

TEST(a_length_that_could_be_read_two_ways_is_refused)
{
    ck_assert(!refuses("Content-Length: 4\r\n"));
    ck_assert(refuses("Content-Length: 4\r\n" CHUNKED));
    ck_assert(refuses(CHUNKED "Content-Length: 4\r\n"));
    ck_assert(refuses("Content-Length: 4\r\nContent-Length: 5\r\n"));
    ck_assert(refuses("Content-Length: +4\r\n"));
    ck_assert(refuses("Content-Length: 4, 4\r\n"));
}

TEST(the_only_transfer_coding_is_one_plain_chunked)
{
    ck_assert(!refuses("transfer-encoding: Chunked\r\n"));
    ck_assert(refuses("Transfer-Encoding: gzip, chunked\r\n"));
    ck_assert(refuses("Transfer-Encoding: identity\r\n"));
    ck_assert(refuses("Transfer-Encoding : chunked\r\n"));
    ck_assert(refuses(CHUNKED CHUNKED));
    ck_assert_int_eq(parse(HTTP_REQUEST, "POST / HTTP/1.0\r\n" CHUNKED "\r\n"), HTTP_STEP_ERROR);
}

TEST(a_line_of_a_request_ends_in_cr_lf_and_is_not_folded)
{
    ck_assert(refuses("A: b\nC: d\r\n"));
    ck_assert(refuses("A: b\rXC: d\r\n"));
    ck_assert(refuses("A: b\r\n c\r\n"));
    ck_assert(refuses("A:\r\n\tc\r\n"));
    ck_assert(refuses(": b\r\n"));
    begin(HTTP_REQUEST);
    ck_assert_int_eq(feed(BYTES(POST "A: \0\r\n\r\n")), HTTP_STEP_ERROR);
}

TEST(a_head_has_256_headers_at_most)
{
    char headers[4096];
    char *end = headers;
    for (int i = 0; i < 256; i++)
        end = stpcpy(end, "A: b\r\n");
    ck_assert(!refuses(headers));
    stpcpy(end, "A: b\r\n");
    ck_assert(refuses(headers));
}

TEST(a_head_that_never_ends_is_refused_after_64_kib)
{
    char piece[KIB];
    memset(piece, 'b', sizeof(piece));
    parse(HTTP_REQUEST, POST "A: ");
    for (int i = 1; i <= 64; i++)
        ck_assert_int_eq(feed(piece, sizeof(piece)), i < 64 ? HTTP_STEP_MORE : HTTP_STEP_ERROR);
}

TEST(chunks_are_written_anew_without_extensions_and_trailers)
{
    ck_assert_int_eq(
        parse(HTTP_REQUEST, POST CHUNKED "\r\n00A;x=y\r\n0123456789\r\n0\r\nLate: z\r\n\r\n"),
        HTTP_STEP_END);
    http_write_body(&message, BYTES(""), &output);
    http_write_end(&message, &output);
    buffer_append(&output, "", 1);
    ck_assert_str_eq(buffer_data(&output), "a\r\n0123456789\r\n0\r\n\r\n");
    ck_assert_uint_eq(message.header_count, 1);
}

TEST(some_responses_have_no_body_whatever_their_headers_say)
{
    ck_assert_int_eq(parse(HTTP_RESPONSE, "HTTP/1.1 304 X\r\nContent-Length: 9\r\n\r\n"),
                     HTTP_STEP_END);
    ck_assert(!message.has_body);
    begin(HTTP_RESPONSE);
    message.answers_head = true;
    ck_assert_int_eq(feed(BYTES("HTTP/1.1 200 OK\r\n" CHUNKED "\r\n")), HTTP_STEP_END);
    http_write_end(&message, &output);
    ck_assert_uint_eq(buffer_length(&output), 0);
}

TEST(with_no_length_a_response_runs_to_the_close_and_a_request_is_empty)
{
    ck_assert_int_eq(parse(HTTP_RESPONSE, "HTTP/1.1 200 OK\r\n\r\nab"), HTTP_STEP_MORE);
    ck_assert(http_message_runs_to_close(&message) && !message.keep_alive);
    ck_assert_int_eq(parse(HTTP_REQUEST, POST "\r\nab"), HTTP_STEP_END);
    ck_assert(!message.has_body && message.keep_alive);
}
