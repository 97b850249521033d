/* A child writes lines into loans, and its parent reads them where they were written.
 *
 *   cc zero_copy.c $(pkg-config --cflags --libs ringway) && ./a.out */
#include <ringway.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE, LINES = 3, LONGEST = 1 << 20 };

static void check(int code) {
    if (code >= 0) return;
    fprintf(stderr, "%s: %s\n", ringway_code_text(code), ringway_last_error());
    exit(1);
}

static void write_lines(ringway_device *device, int from_parent) {
    char address[RINGWAY_ADDRESS_MAX];
    size_t len = read(from_parent, address, sizeof address);
    ringway_peer parent;
    check(ringway_add_peer(device, address, len, &parent));
    for (int number = 1; number <= LINES; number++) {
        void *loan;
        check(ringway_loan(device, parent, LONGEST, &loan));
        /* A message may be shorter than its loan. Pages that are not touched take no memory. */
        len = snprintf((char *)loan, LONGEST, "line %d was never copied", number);
        check(ringway_send_loan(device, LINE, 0, loan, len));
    }
}

static void read_lines(ringway_device *device, int to_child) {
    char address[RINGWAY_ADDRESS_MAX];
    size_t len = sizeof address;
    check(ringway_address(device, address, &len));
    if (write(to_child, address, len) < 0) exit(1);
    for (int number = 1; number <= LINES; number++) {
        const void *line;
        ringway_status status;
        check(ringway_receive_in_place(device, RINGWAY_ANY_PEER, LINE, 0, &line, &status));
        printf("%.*s\n", (int)status.len, (const char *)line);
        check(ringway_give_back(device, line));
    }
}

int main(void) {
    int ends[2], status = 0;
    if (pipe(ends)) return 1;
    /* A device belongs to one process, so each opens its own after the fork. */
    int is_parent = fork() != 0;
    close(ends[!is_parent]);

    ringway_setup *setup;
    ringway_device *device;
    ringway_job job = {sizeof job, RINGWAY_HOSTS_ONE, 0, 0};
    check(ringway_pre_init(RINGWAY_THREAD_SINGLE, NULL, NULL, &setup));
    check(ringway_init(setup, &job, &device));
    (is_parent ? read_lines : write_lines)(device, ends[is_parent]);
    check(ringway_close(device));
    if (is_parent) wait(&status);
    return status != 0;
}
