/* Usage: names CASE, names serve NODE SERVICE, or names call NODE SERVICE
 * The provider's node and service names, and its addresses as text. */
#include "ends.h"

#include <arpa/inet.h>

/* The client sends its own address, and the server answers. */
static void call(End client, fi_addr_t server) {
    char answer[8];
    OK(fi_recv(client.ep, answer, sizeof answer, NULL, FI_ADDR_UNSPEC, NULL));
    RETRY(fi_send(client.ep, client.name, client.name_len, NULL, server, NULL));
    next(client), next(client);
    CHECK(!strcmp(answer, "hello"));
}

static void serve(End server) {
    char name[256];
    OK(fi_recv(server.ep, name, sizeof name, NULL, FI_ADDR_UNSPEC, NULL));
    next(server);
    struct fi_msg answer = {&(struct iovec){"hello", 6}, NULL, 1, insert(server, name), NULL, 0};
    OK(fi_sendmsg(server.ep, &answer, FI_DELIVERY_COMPLETE));
    next(server);
}

/* Returns the sender's index at the receiver. */
static fi_addr_t pass(End from, fi_addr_t at, End to) {
    fi_addr_t source;
    int got = 0;
    OK(fi_recv(to.ep, &got, sizeof got, NULL, FI_ADDR_UNSPEC, NULL));
    RETRY(fi_send(from.ep, &(int){42}, sizeof got, NULL, at, NULL));
    CHECK(next(from).flags & FI_SEND && fi_cq_sreadfrom(to.cq, &(Entry){0}, 1, &source, NULL, -1) == 1 && got == 42);
    return source;
}

static fi_addr_t insert_service(End end, const char *node, const char *service) {
    fi_addr_t at;
    CHECK(fi_av_insertsvc(end.av, node, service, &at, 0, NULL) == 1);
    return at;
}

static const char *printed(End end, fi_addr_t at) {
    static char name[256], text[128];
    size_t capacity = sizeof text;
    OK(fi_av_lookup(end.av, at, name, &(size_t){sizeof name}));
    CHECK(fi_av_straddr(end.av, name, text, &capacity) == text && capacity <= sizeof text);
    return text;
}

static void in_format(void) {
    struct fi_info *wanted = ask("localhost", "7000", 0), *refused;
    struct fid_ep *second;
    End client = open_end(wanted, FI_WAIT_UNSPEC);
    fi_addr_t at = insert(client, wanted->dest_addr), range[4];
    CHECK(!strcmp(printed(client, at), "ringway://127.0.0.1:7000"));
    /* The server may start later. */
    CHECK(fi_send(client.ep, NULL, 0, NULL, at, NULL) == -FI_EAGAIN);
    struct fi_info *own = ask("127.0.0.1", "7000", FI_SOURCE);
    End server = open_end(own, FI_WAIT_UNSPEC);
    CHECK(pass(client, at, server) == FI_ADDR_NOTAVAIL);
    CHECK(fi_endpoint(server.domain, own, &second, NULL) == -FI_EADDRINUSE);

    pass(client, insert_service(client, "localhost", "7000"), server);
    pass(client, insert_service(client, "fi_sockaddr_in://127.0.0.1:7000", NULL), server);
    pass(client, insert(client, ask("ringway://localhost:7000", NULL, 0)->dest_addr), server);

    /* An address's text leads back to the endpoint, and is not the address itself. */
    char *text = strdup(printed(server, insert(server, client.name)));
    CHECK(strncmp(text, client.name, 20) && !strcmp(text, printed(server, insert_service(server, text, NULL))));
    pass(server, insert(server, ask(text, NULL, 0)->dest_addr), client);
    text[30] ^= 1;
    CHECK(fi_av_insertsvc(server.av, text, NULL, range, 0, NULL) == 0 && range[0] == FI_ADDR_NOTAVAIL);

    CHECK(fi_av_insertsym(client.av, "127.0.0.255", 2, "7000", 2, range, 0, NULL) == 4);
    CHECK(!strcmp(printed(client, range[1]), "ringway://127.0.0.255:7001"));
    CHECK(!strcmp(printed(client, range[2]), "ringway://127.0.1.0:7000"));
    CHECK(fi_av_insertsym(client.av, "::1", 1, "65535", 2, range, 0, NULL) == 1);
    CHECK(!strcmp(printed(client, insert_service(client, strdup(printed(client, range[0])), NULL)), "ringway://[::1]:65535"));
    CHECK(fi_getinfo(VERSION, "localhost", "7000", FI_NUMERICHOST, hints, &refused) == -FI_ENODATA);
    CHECK(fi_getinfo(VERSION, "127.0.0.1", "70000", 0, hints, &refused) == -FI_ENODATA);
    CHECK(fi_getinfo(VERSION, "ringway://127.0.0.1:1", "2", 0, hints, &refused) == -FI_ENODATA);

    /* A name is free once its endpoint has closed, and a sender is known by its name. */
    close_end(server);
    server = open_end(own, FI_WAIT_UNSPEC);
    End other = open_end(ask(NULL, "7001", FI_SOURCE), FI_WAIT_UNSPEC);
    at = insert_service(other, "127.0.0.1", "7000");
    CHECK(pass(server, insert_service(server, NULL, "7001"), other) == at);
    close_end(client), close_end(server), close_end(other);
}

static void as_bytes(void) { in_format(); }

static void as_text(void) {
    hints->addr_format = FI_ADDR_STR;
    in_format();
    End a = open_end(ask(NULL, NULL, 0), FI_WAIT_UNSPEC), b = open_end(ask(NULL, NULL, 0), FI_WAIT_UNSPEC);
    fi_addr_t at[3];
    char both[512];
    CHECK(a.name_len == strlen(a.name) + 1);
    CHECK(fi_av_insert(a.av, (char *[]){a.name, "nonsense", b.name}, 3, at, 0, NULL) == 2);
    pass(a, at[2], b);
    memcpy(mempcpy(both, b.name, b.name_len), a.name, a.name_len);
    CHECK(fi_av_insert(b.av, both, 2, at, 0, NULL) == 2);
    pass(b, at[1], a);
    close_end(a), close_end(b);
}

/* What the service tells a client that lacks the key. */
static void stranger(void) {
    End server = open_end(ask("127.0.0.1", "7000", FI_SOURCE), FI_WAIT_UNSPEC);
    End client = open_end(ask(NULL, NULL, 0), FI_WAIT_UNSPEC);
    char *own = strdup(getenv("XDG_CONFIG_HOME")), other[4096];
    snprintf(other, sizeof other, "%s/other", own);
    setenv("XDG_CONFIG_HOME", other, 1);
    fi_addr_t at = insert_service(client, "127.0.0.1", "7000");
    CHECK(fi_send(client.ep, NULL, 0, NULL, at, NULL) == -FI_EACCES);
    setenv("XDG_CONFIG_HOME", own, 1);
    pass(client, at, server);
    close_end(client), close_end(server);
}

static void absent(void) {
    End client = open_end(ask(NULL, NULL, 0), FI_WAIT_UNSPEC);
    fi_addr_t at = insert_service(client, "127.0.0.1", "7000");
    ssize_t result;
    while ((result = fi_send(client.ep, NULL, 0, NULL, at, NULL)) == -FI_EAGAIN) usleep(10000);
    CHECK(result == -FI_ECONNREFUSED);
    close_end(client);
}

int main(int count, char **words) {
    static const Case cases[] = {CASE(as_bytes), CASE(as_text), CASE(stranger), CASE(absent), {0}};
    make_hints(FI_MSG | FI_SOURCE);
    if (count == 4) {
        int is_server = !strcmp(words[1], "serve");
        struct fi_info *info = ask(words[2], words[3], is_server ? FI_SOURCE : 0);
        End end = open_end(info, FI_WAIT_UNSPEC);
        if (is_server) puts("ready"), fflush(stdout), serve(end);
        else call(end, insert(end, info->dest_addr));
        close_end(end);
    } else {
        run_case(cases, count, words);
    }
    puts("passed");
}
