// Ringway's C API. See docs/embedding.md, and link with `pkg-config --cflags --libs ringway`.
// Generated from bindings/c by `UPDATE_DOCS=1 cargo test -p ringway-c`.
//
// - A call returns RINGWAY_OK, RINGWAY_AGAIN where it says so, or a negative RINGWAY_ERR_ code.
//   After an error, ringway_last_error() names the cause and the remedy. Later releases may add
//   codes, so treat any negative code as an error.
// - A buffer may be NULL if its length is 0, and a status may always be NULL.
// - A request's buffer belongs to the library until the request has ended.
// - Messages move only during calls on their device, unless `progress.thread` is set.

#ifndef RINGWAY_H
#define RINGWAY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

// The version of this header. `ringway_version` gives that of the library.
#define RINGWAY_VERSION_MAJOR 0

// See `RINGWAY_VERSION_MAJOR`.
#define RINGWAY_VERSION_MINOR 1

// See `RINGWAY_VERSION_MAJOR`.
#define RINGWAY_VERSION_PATCH 0

// Success.
#define RINGWAY_OK 0

// Try again. Nothing has happened, and this is no error.
#define RINGWAY_AGAIN 1

// An argument is invalid.
#define RINGWAY_ERR_ARGUMENT -1

// A message was longer than its buffer, which now holds its start. The status has its length.
#define RINGWAY_ERR_TRUNCATED -2

// A request was cancelled before it matched.
#define RINGWAY_ERR_CANCELLED -3

// Nothing more can pass to or from a peer, which the status names. Other peers are not affected.
#define RINGWAY_ERR_PEER_LOST -4

// An offset or a length is beyond what a window or an active message has.
#define RINGWAY_ERR_RANGE -5

// A setting cannot be used.
#define RINGWAY_ERR_SETTINGS -6

// An address or a key is damaged, or its device cannot be reached from this one.
#define RINGWAY_ERR_UNREACHABLE -7

// The system refused memory, a descriptor or the like.
#define RINGWAY_ERR_SYSTEM -8

// A device cannot close while it is in use.
#define RINGWAY_ERR_BUSY -9

// Ringway has a bug. Use the device no further.
#define RINGWAY_ERR_INTERNAL -10

// The ranks of a team disagree on a collective, or one of them has left it unfinished.
#define RINGWAY_ERR_MISMATCH -11

// The process has one thread.
#define RINGWAY_THREAD_SINGLE 0

// One thread makes all the calls on a device.
#define RINGWAY_THREAD_FUNNELED 1

// Any thread may call, one at a time.
#define RINGWAY_THREAD_SERIALIZED 2

// Any thread may call at any time.
#define RINGWAY_THREAD_MULTIPLE 3

// Unknown. Only the `fabrics` setting opens a network port.
#define RINGWAY_HOSTS_UNSAID 0

// All peers are on this host, so a port that the `fabrics` setting opens is on loopback.
#define RINGWAY_HOSTS_ONE 1

// Some peers are on other hosts, so the device opens a network port.
#define RINGWAY_HOSTS_SEVERAL 2

// The most bytes in an address.
#define RINGWAY_ADDRESS_MAX 64

// `int8_t`
#define RINGWAY_TYPE_INT8 1

// `uint8_t`
#define RINGWAY_TYPE_UINT8 2

// `int16_t`
#define RINGWAY_TYPE_INT16 3

// `uint16_t`
#define RINGWAY_TYPE_UINT16 4

// `int32_t`
#define RINGWAY_TYPE_INT32 5

// `uint32_t`
#define RINGWAY_TYPE_UINT32 6

// `int64_t`
#define RINGWAY_TYPE_INT64 7

// `uint64_t`
#define RINGWAY_TYPE_UINT64 8

// `float`
#define RINGWAY_TYPE_FLOAT 9

// `double`
#define RINGWAY_TYPE_DOUBLE 10

// The sum. An integer wraps round.
#define RINGWAY_OP_SUM 101

// The product. An integer wraps round.
#define RINGWAY_OP_PRODUCT 102

// The lesser.
#define RINGWAY_OP_MIN 103

// The greater.
#define RINGWAY_OP_MAX 104

// Bitwise and.
#define RINGWAY_OP_AND 105

// Bitwise or.
#define RINGWAY_OP_OR 106

// Bitwise exclusive or.
#define RINGWAY_OP_XOR 107

// For an atomic only: leaves the element as it is.
#define RINGWAY_OP_LOAD 108

// For an atomic only: replaces the element.
#define RINGWAY_OP_SWAP 109

// For an atomic only: replaces the element if it has the expected bits.
#define RINGWAY_OP_COMPARE_SWAP 110

// The most bytes in a window's key.
#define RINGWAY_KEY_MAX 64

// A window's atomics are CPU atomics. From another host, they need a call at the owner.
#define RINGWAY_ATOMICS_PROCESSOR 0

// A window's atomics are done by the owner's RDMA adapter, if it has one. Only peers on verbs may
// then use them.
#define RINGWAY_ATOMICS_ADAPTER 1

// Counts the requests that have ended, of those that it was given. Any thread may use it.
typedef struct ringway_counter ringway_counter;

// One end of any number of connections.
typedef struct ringway_device ringway_device;

// A peer's window.
typedef struct ringway_remote ringway_remote;

// The settings and the thread level of a device that is not yet open.
typedef struct ringway_setup ringway_setup;

// Peers that make the same collectives in the same order. A member's rank is its place in the list.
typedef struct ringway_team ringway_team;

// Memory that a device has exposed.
typedef struct ringway_window ringway_window;

// What the embedder knows of the job. Zero it, and then set `size` and the fields that you know.
typedef struct ringway_job {
  // `sizeof(ringway_job)`. Later releases add fields at the end, for which 0 is the default.
  size_t size;
  // One of `RINGWAY_HOSTS_`.
  int hosts;
  // Not 0 if this host has more processes than CPUs, so that a waiter yields at once.
  int is_crowded;
  // An ancestor of all the job's processes here. Under Yama, they may then copy each other's
  // memory.
  int64_t launcher_pid;
} ringway_job;

// Another device, as one device knows it. Peers are numbered from 0 as the device learns of them,
// until it first removes one: see `RINGWAY_PEER_INDEX`.
typedef uint32_t ringway_peer;

// A message that was received, found or sent.
typedef struct ringway_status {
  // The other end.
  ringway_peer peer;
  // Travels with the message, and takes no part in matching.
  uint32_t data;
  // The tag, which receives match on.
  uint64_t tag;
  // The length of the whole payload, in bytes.
  size_t len;
  // Zeros. Later releases add fields here.
  uint64_t reserved[3];
} ringway_status;

// An operation in progress. Like a file descriptor, it is a small number that is reused once the
// request has been freed, so it can index a table of your own.
typedef uint32_t ringway_request;

// A message that `ringway_claim` has set aside, or a long active one.
typedef uint32_t ringway_message;

// Gets what `ringway_wait` would have given: its code, with the text in `ringway_last_error`, and its
// status. For `RINGWAY_DONE`, the status is zeros and `RINGWAY_ANY_PEER`. A callback may make any
// call on the device but `ringway_close`. Callbacks never nest, so it must not wait for another.
typedef void (*ringway_callback)(struct ringway_device *device,
                                 int code,
                                 const struct ringway_status *status,
                                 void *context);

// Handles a short active message, whose payload is aligned to 16 and lasts until the handler
// returns. A handler may make any call on the device but `ringway_close`. Handlers never nest, so it
// must not wait for another active message.
typedef void (*ringway_handler)(struct ringway_device *device,
                                const struct ringway_status *status,
                                const void *payload,
                                void *context);

// Like `ringway_handler`, and handles long active messages too. Of a short one, `message` is
// `RINGWAY_NO_MESSAGE`. Of a long one, `payload` is NULL, and the bytes stay at the sender until you
// pass `message` to `ringway_start_receive_claimed`, in the handler or later. A capacity of 0
// discards them.
typedef void (*ringway_tag_handler)(struct ringway_device *device,
                                    const struct ringway_status *status,
                                    const void *payload,
                                    ringway_message message,
                                    void *context);

// Stands for the sender in a receive or a probe that takes any peer's message.
#define RINGWAY_ANY_PEER 4294967295

// The bits of a peer that can index a table of your own. They are dense from 0, and no two peers have
// the same at one time. The other bits are 0 until the device first removes a peer.
#define RINGWAY_PEER_INDEX 16777215

// Stands for a request that succeeded as it started. Every call accepts it, and writes no status.
#define RINGWAY_DONE 4294967295

// Stands for the message in a handler that has the whole payload.
#define RINGWAY_NO_MESSAGE 4294967295

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the version of the library that is loaded, as a static string such as "1.2.3", and gives
// its three numbers. Each pointer may be NULL.
const char *ringway_version(int *major, int *minor, int *patch);

// The cause of this thread's last error, and its remedy. The text lasts until its next error.
const char *ringway_last_error(void);

// A short description of a code, as a static string.
const char *ringway_code_text(int code);

// Reads the user's settings and settles the thread level. It touches no fabric.
//
// `settings` is NULL, or strings such as "shm.eager_limit=8KiB" with NULL after the last. They
// override the user's. `granted` may be NULL.
int ringway_pre_init(int thread_level,
                     const char *const *settings,
                     int *granted,
                     struct ringway_setup **setup);

// Frees a setup without opening a device. It may be NULL.
void ringway_discard(struct ringway_setup *setup);

// Opens a device, and frees the setup even if it fails. `job` may be NULL. A process may have
// several devices.
int ringway_init(struct ringway_setup *setup,
                 const struct ringway_job *job,
                 struct ringway_device **device);

// Closes a device, which may be NULL, and frees its memory. Completed sends still arrive, and
// unfinished ones fail at their receivers. It fails while the device has windows or teams, or in
// a callback. `ringway_leave` closes the device of `ringway_join`.
int ringway_close(struct ringway_device *device);

// Gives the address by which others reach this device. Pass it on by any means, but only to
// processes that you trust. `*len` is the buffer's size before, and the address's after.
int ringway_address(struct ringway_device *device, void *address, size_t *len);

// Gives the peer at an address, which may be the device's own. An address gives the same peer,
// which its messages also name, until one end removes the other. Nothing is connected until the
// first send. After a removal it gives `RINGWAY_ERR_UNREACHABLE` until the other end has answered or
// exited, and then a new peer.
int ringway_add_peer(struct ringway_device *device,
                     const void *address,
                     size_t len,
                     ringway_peer *peer);

// Fails if the peer is known to be lost. Progress keeps that knowledge up to date.
int ringway_check_peer(struct ringway_device *device, ringway_peer peer);

// Makes progress, without waiting.
int ringway_progress(struct ringway_device *device);

// Makes progress until `is_done`, which may call the device, returns other than 0. It sleeps when
// nothing moves, so a change that no message brings is seen up to 0.1 s late.
int ringway_wait_until(struct ringway_device *device, int (*is_done)(void *context), void *context);

// Gives a descriptor for your own event loop to wait on, for reading, after `ringway_arm`. Each
// call gives the same descriptor. Neither read it nor close it.
int ringway_descriptor(struct ringway_device *device, int *descriptor);

// Makes progress, and gives the longest time for which you may then wait on the descriptor. The
// time is 0 if something has moved: test your requests, and call again. This must be the last call
// on the device before each wait.
int ringway_arm(struct ringway_device *device, int *timeout_ms);

// Allocates zeroed memory, aligned to 64 bytes, that peers on this host can map. A message to or
// from it that is too large for the caches is copied once, with no system call.
int ringway_allocate(struct ringway_device *device, size_t len, void **memory);

// Frees what `ringway_allocate` gave. It may be NULL.
int ringway_free(struct ringway_device *device, void *memory);

// Gives the name of the fabric that carries a peer's messages, as in the `fabrics` setting. The
// string is static. Over a network it returns `RINGWAY_AGAIN` until the two have connected.
int ringway_fabric_of(struct ringway_device *device, ringway_peer peer, const char **name);

// Gives each peer that is lost and not yet removed, once; or returns `RINGWAY_AGAIN`. It may be one
// that ended before its first message arrived. The call makes no progress.
int ringway_next_lost(struct ringway_device *device, ringway_peer *peer);

// Removes a peer, lost or not, and frees what the device kept for it. It does not wait.
//
// Completed sends still arrive, and the peer then sees this device as lost. Its messages that were
// not yet received are dropped. Its pending requests, and any later ones, end with
// `RINGWAY_ERR_PEER_LOST`: its number is never given again. A request whose bytes are moving may end
// later: once a local peer has made a call or exited, and over a network within 2 s.
int ringway_remove_peer(struct ringway_device *device,
                        ringway_peer peer);

// Sends a message, and returns once the buffer is free and the message needs no further call here
// in order to arrive. A long message may wait for its receive. Messages to one peer that could
// match the same receive never overtake each other.
int ringway_send(struct ringway_device *device,
                 ringway_peer to,
                 uint64_t tag,
                 uint32_t data,
                 const void *buffer,
                 size_t len);

// Waits for the oldest message from a peer, or `RINGWAY_ANY_PEER`, whose tag equals `tag` outside
// the bits in `ignore`, and copies it to the start of the buffer.
int ringway_receive(struct ringway_device *device,
                    ringway_peer from,
                    uint64_t tag,
                    uint64_t ignore,
                    void *buffer,
                    size_t capacity,
                    struct ringway_status *status);

// Starts a send. The request is `RINGWAY_DONE` if the message has left already, as a short message
// does.
int ringway_start_send(struct ringway_device *device,
                       ringway_peer to,
                       uint64_t tag,
                       uint32_t data,
                       const void *buffer,
                       size_t len,
                       ringway_request *request);

// Starts a send that ends only once a receive has matched it.
int ringway_start_send_sync(struct ringway_device *device,
                            ringway_peer to,
                            uint64_t tag,
                            uint32_t data,
                            const void *buffer,
                            size_t len,
                            ringway_request *request);

// Starts a receive, which matches as `ringway_receive` does.
int ringway_start_receive(struct ringway_device *device,
                          ringway_peer from,
                          uint64_t tag,
                          uint64_t ignore,
                          void *buffer,
                          size_t capacity,
                          ringway_request *request);

// Makes progress, and describes the message that a receive would take; or returns `RINGWAY_AGAIN`.
int ringway_probe(struct ringway_device *device,
                  ringway_peer from,
                  uint64_t tag,
                  uint64_t ignore,
                  struct ringway_status *status);

// A matched probe: like `ringway_probe`, and sets the message aside so that no other receive or
// probe finds it.
int ringway_claim(struct ringway_device *device,
                  ringway_peer from,
                  uint64_t tag,
                  uint64_t ignore,
                  struct ringway_status *status,
                  ringway_message *message);

// Starts to receive a message that `ringway_claim` has set aside, or a long active one. Its number is
// then free.
int ringway_start_receive_claimed(struct ringway_device *device,
                                  ringway_message message,
                                  void *buffer,
                                  size_t capacity,
                                  ringway_request *request);

// Waits for a request, frees it, and returns its result.
int ringway_wait(struct ringway_device *device,
                 ringway_request request,
                 struct ringway_status *status);

// Like `ringway_wait`, but returns `RINGWAY_AGAIN` if one progress pass does not end the request.
int ringway_test(struct ringway_device *device,
                 ringway_request request,
                 struct ringway_status *status);

// Asks for a request to end with `RINGWAY_ERR_CANCELLED`. A request that has matched ends as
// usual. Either way you must still wait for it, and a send may then need a call at the peer.
int ringway_cancel(struct ringway_device *device, ringway_request request);

// Gives up a request, which goes on, and is freed when it ends. A counter or `ringway_flush` can tell
// when its buffer is free.
int ringway_release(struct ringway_device *device,
                    ringway_request request);

// Queues a request for `ringway_next_reported` when it ends. `RINGWAY_DONE` is never queued.
int ringway_report(struct ringway_device *device, ringway_request request);

// Gives the next request that `ringway_report` has queued, for which `ringway_wait` returns at
// once; or returns `RINGWAY_AGAIN`. It makes no progress.
int ringway_next_reported(struct ringway_device *device, ringway_request *request);

// Like `ringway_send`, of any number of parts, one after another. The message keeps no trace of
// them, so any receive can match it.
int ringway_send_vectored(struct ringway_device *device,
                          ringway_peer to,
                          uint64_t tag,
                          uint32_t data,
                          const struct iovec *parts,
                          size_t count);

// Like `ringway_receive`, and fills any number of parts in order. It can match any message.
int ringway_receive_vectored(struct ringway_device *device,
                             ringway_peer from,
                             uint64_t tag,
                             uint64_t ignore,
                             const struct iovec *parts,
                             size_t count,
                             struct ringway_status *status);

// Starts a `ringway_send_vectored`. The list of parts is free when this returns.
int ringway_start_send_vectored(struct ringway_device *device,
                                ringway_peer to,
                                uint64_t tag,
                                uint32_t data,
                                const struct iovec *parts,
                                size_t count,
                                ringway_request *request);

// Starts a `ringway_receive_vectored`. The list of parts is free when this returns.
int ringway_start_receive_vectored(struct ringway_device *device,
                                   ringway_peer from,
                                   uint64_t tag,
                                   uint64_t ignore,
                                   const struct iovec *parts,
                                   size_t count,
                                   ringway_request *request);

// Lets a request go on, frees it when it ends, and then runs a callback. That happens within a later
// call that waits or makes progress, even for `RINGWAY_DONE`; and never, if the device closes first.
// Until then the request is good only for `ringway_cancel`.
int ringway_on_end(struct ringway_device *device,
                   ringway_request request,
                   ringway_callback callback,
                   void *context);

// Makes a counter at 0, which may count the requests of any devices.
int ringway_make_counter(struct ringway_counter **counter);

// Frees a counter, which may be NULL. The requests that it was given go on.
void ringway_free_counter(struct ringway_counter *counter);

// Has a counter count a request when it ends, or now if it has, as `RINGWAY_DONE` has. The request
// is still to be waited for, released or given a callback.
int ringway_count(struct ringway_device *device,
                  ringway_request request,
                  struct ringway_counter *counter);

// Gives how many requests have ended, with success or not, and how many of those failed or were
// cancelled. Either pointer may be NULL. It makes no progress.
int ringway_read_counter(const struct ringway_counter *counter, uint64_t *ended, uint64_t *failed);

// Makes progress until a counter has counted `value` requests in all, failed ones included.
int ringway_wait_counter(struct ringway_device *device,
                         const struct ringway_counter *counter,
                         uint64_t value);

// Waits for every send, active message, put, get and atomic that has been started with a peer, or
// with `RINGWAY_ANY_PEER`. A long or synchronous send needs its receive. It frees no request.
//
// It fails if one of them does meanwhile, or if one that was released has failed since the last
// flush. It then still waits for the rest.
int ringway_flush(struct ringway_device *device, ringway_peer peer);

// Sets the handler of the short active messages that no handler from `ringway_on_active_tag` takes.
// It runs within calls that wait or make progress, and gets each peer's messages in order. Messages
// that arrive before there is a handler for them are kept.
int ringway_on_active(struct ringway_device *device, ringway_handler handler, void *context);

// Sets the handler of the active messages, short and long, whose tag equals `tag` outside the bits in
// `ignore`. It replaces one that was set with the same two. Of several that fit a message, the one
// that ignores the fewest bits gets it. One peer's messages are handled in order, whatever their
// handlers, but one that has no handler yet holds up no other.
int ringway_on_active_tag(struct ringway_device *device,
                          uint64_t tag,
                          uint64_t ignore,
                          ringway_tag_handler handler,
                          void *context);

// Sends an active message of at most 64 KiB, and returns once it has left. There is no order
// between active and tagged messages.
int ringway_send_active(struct ringway_device *device,
                        ringway_peer to,
                        uint64_t tag,
                        uint32_t data,
                        const void *buffer,
                        size_t len);

// Starts a `ringway_send_active`, so a handler can answer a peer that is not reading. The request is
// `RINGWAY_DONE` if the message has left already. It cannot be cancelled.
int ringway_start_active(struct ringway_device *device,
                         ringway_peer to,
                         uint64_t tag,
                         uint32_t data,
                         const void *buffer,
                         size_t len,
                         ringway_request *request);

// Sends a long active message, of any length. It keeps its place among the short ones, but only its
// status travels at first: a handler from `ringway_on_active_tag` then says where the payload lands.
// This returns once the payload has left, and so needs that handler to have run.
int ringway_send_active_long(struct ringway_device *device,
                             ringway_peer to,
                             uint64_t tag,
                             uint32_t data,
                             const void *buffer,
                             size_t len);

// Starts a `ringway_send_active_long`.
int ringway_start_active_long(struct ringway_device *device,
                              ringway_peer to,
                              uint64_t tag,
                              uint32_t data,
                              const void *buffer,
                              size_t len,
                              ringway_request *request);

// Takes a buffer of `len` bytes for a message to one peer, to fill and pass to `ringway_send_loan`
// or `ringway_give_back`. It is aligned to 128 bytes, and at first holds zeros or bytes of earlier
// loans for the same peer. While the peer's loans are at the `loan.limit` setting, this waits for
// some to come back. It returns `RINGWAY_ERR_RANGE` after `loan.timeout`; or at once, on a device
// that takes no lock, if loans that have not been sent are in the way.
int ringway_loan(struct ringway_device *device, ringway_peer to, size_t len, void **buffer);

// Like `ringway_loan`, but at the limit it makes progress once, and then returns `RINGWAY_AGAIN`.
int ringway_try_loan(struct ringway_device *device, ringway_peer to, size_t len, void **buffer);

// Starts a `ringway_loan`. `*buffer` must stay in place until the request ends, and then has the
// loan, or NULL after a failure. Requests for one peer get their loans in order.
int ringway_start_loan(struct ringway_device *device,
                       ringway_peer to,
                       size_t len,
                       void **buffer,
                       ringway_request *request);

// Sends the first `len` bytes of a loan to its peer, as a message like any other: see
// `ringway_send`. To a peer on this host it takes the same time at any length, and does not wait
// for the receive. The loan is then gone, unless the result is `RINGWAY_ERR_ARGUMENT`.
int ringway_send_loan(struct ringway_device *device,
                      uint64_t tag,
                      uint32_t data,
                      void *buffer,
                      size_t len);

// Starts a `ringway_send_loan`. The request is `RINGWAY_DONE` if the message has left already.
int ringway_start_send_loan(struct ringway_device *device,
                            uint64_t tag,
                            uint32_t data,
                            void *buffer,
                            size_t len,
                            ringway_request *request);

// Waits for a message of any length, as `ringway_receive` does, and gives it where it lies. A loan
// from this host is not copied. Any other message is received into a buffer of the device's. The
// buffer is read-only, is aligned to 128 bytes, and stays valid and unchanged until
// `ringway_give_back` or `ringway_close`, even if its sender ends. It is NULL after a failure, and
// may be NULL for an empty message.
int ringway_receive_in_place(struct ringway_device *device,
                             ringway_peer from,
                             uint64_t tag,
                             uint64_t ignore,
                             const void **buffer,
                             struct ringway_status *status);

// Starts a `ringway_receive_in_place`. `*buffer` must stay in place until the request ends, and
// then has the message.
int ringway_start_receive_in_place(struct ringway_device *device,
                                   ringway_peer from,
                                   uint64_t tag,
                                   uint64_t ignore,
                                   const void **buffer,
                                   ringway_request *request);

// Like `ringway_start_receive_in_place`, for a message that `ringway_claim` has set aside. Its
// number is then free.
int ringway_start_receive_claimed_in_place(struct ringway_device *device,
                                           ringway_message message,
                                           const void **buffer,
                                           ringway_request *request);

// Gives back a message that was received in place, or a loan that is not to be sent. It may be
// NULL. The message's sender can reuse the buffer with no further call here.
int ringway_give_back(struct ringway_device *device, const void *buffer);

// Makes `len` zeroed bytes that peers can reach, and gives the first of them in `*start`. Peers
// may write them at any time. `atomics` is one of `RINGWAY_ATOMICS_`.
int ringway_expose(struct ringway_device *device,
                   size_t len,
                   int atomics,
                   void **start,
                   struct ringway_window **window);

// Makes a window of writable memory that you have, and must keep until `ringway_withdraw` returns.
// Peers on this host map it if it comes from `ringway_allocate`. They reach any other with a system
// call for each put or get, and their atomics then need a call at the owner.
int ringway_register(struct ringway_device *device,
                     void *start,
                     size_t len,
                     int atomics,
                     struct ringway_window **window);

// Gives the key with which one peer, which may be the device itself, can attach the window once.
// `*len` is the buffer's size before, and the key's after.
int ringway_key_for(struct ringway_window *window, ringway_peer peer, void *key, size_t *len);

// Frees a window, which may be NULL. No peer touches registered memory once this has returned: a
// later operation fails, or is lost.
int ringway_withdraw(struct ringway_window *window);

// Reaches a peer's window by the key that it made for this device.
int ringway_attach(struct ringway_device *device,
                   ringway_peer peer,
                   const void *key,
                   size_t len,
                   struct ringway_remote **remote);

// Frees what `ringway_attach` gave. It may be NULL.
int ringway_detach(struct ringway_remote *remote);

// Gives a peer's window's length, and its first byte if it is mapped into this process, or else NULL.
// Either pointer may be NULL. Leave registered memory alone once its owner withdraws it.
int ringway_describe_remote(struct ringway_remote *remote,
                            void **start,
                            size_t *len);

// Writes bytes at an offset, and returns once anyone can see them there.
int ringway_put(struct ringway_remote *remote, size_t offset, const void *buffer, size_t len);

// Reads bytes from an offset.
int ringway_get(struct ringway_remote *remote, size_t offset, void *buffer, size_t len);

// Starts to write bytes at an offset. Once the request has ended, anyone can see them there. Only
// a plain load of your own could still overtake them, unless you flush.
// Operations in progress have no order among themselves, and cannot be cancelled.
int ringway_start_put(struct ringway_remote *remote,
                      size_t offset,
                      const void *buffer,
                      size_t len,
                      ringway_request *request);

// Starts to read bytes from an offset.
int ringway_start_get(struct ringway_remote *remote,
                      size_t offset,
                      void *buffer,
                      size_t len,
                      ringway_request *request);

// Starts to update one element atomically, at an address that is a multiple of its size. `type` is
// one of `RINGWAY_TYPE_`, and `op` one of `RINGWAY_OP_`. The bitwise operations and the comparison act
// on a float's bits.
//
// `value`, and for a compare-and-swap `expected`, point to elements that are read within this call.
// `old` is NULL, or gets what the element was, and is the request's buffer.
int ringway_start_atomic(struct ringway_remote *remote,
                         size_t offset,
                         int type,
                         int op,
                         const void *value,
                         const void *expected,
                         void *old,
                         ringway_request *request);

// `ringway_start_atomic` and `ringway_wait` in one call.
int ringway_atomic(struct ringway_remote *remote,
                   size_t offset,
                   int type,
                   int op,
                   const void *value,
                   const void *expected,
                   void *old);

// Atomically adds to the 64-bit word at an offset that is a multiple of 8, and gives the old
// value. The sum wraps round.
int ringway_fetch_add(struct ringway_remote *remote, size_t offset, uint64_t value, uint64_t *old);

// Atomically stores `value` in such a word if the word equals `expected`, and gives the old value.
int ringway_compare_swap(struct ringway_remote *remote,
                         size_t offset,
                         uint64_t expected,
                         uint64_t value,
                         uint64_t *old);

// Joins the job that started this process, under `ringway run`, MPICH's `mpiexec`, Open MPI's `mpirun`
// or `srun`. It opens a device, waits for the other ranks, and gives the team of them all. With no
// launcher, this is rank 0 of 1. Under a launcher a process joins once, and does not also use MPI.
//
// It frees the setup even if it fails. `rank` and `size` may be NULL.
int ringway_join(struct ringway_setup *setup,
                 struct ringway_device **device,
                 struct ringway_team **team,
                 uint32_t *rank,
                 uint32_t *size);

// Leaves the job whose team `ringway_join` gave. It serves the other ranks until each has called this
// or is lost, frees the team, closes the device, and tells the launcher that the rank ends normally.
// A rank that ends without it has failed. It fails, and does nothing, while the device has windows or
// other teams, or in a callback.
int ringway_leave(struct ringway_team *team);

// Ends every rank of the job with `status`, and does not return. The user sees `message`, which may be
// NULL, once. Any thread may call it, also after `ringway_join` has failed. Outside a job it ends this
// process.
void ringway_abort(int status,
                   const char *message);

// Forms a team with the other `peers`, which all call this with the same devices in the same order, and
// the same `key`. The list includes this device's own peer. The key tells apart teams that threads form
// at the same time; otherwise any will do. It waits for every member.
int ringway_form_team(struct ringway_device *device,
                      const ringway_peer *peers,
                      uint32_t count,
                      uint32_t key,
                      struct ringway_team **team);

// Frees a team from `ringway_form_team`, which may be NULL, once its collectives under way have ended.
// It waits for no other member, and their requests are still to be waited for.
int ringway_free_team(struct ringway_team *team);

// Gives the peer of a rank, for the device's own calls. In a large job, the first use of a rank on
// another host asks the launcher for its address, and ends the job if that fails.
int ringway_team_peer(struct ringway_team *team, uint32_t rank, ringway_peer *peer);

// Gives the rank of a peer, or fails with `RINGWAY_ERR_RANGE` if that is no member. In a large job, a
// peer that `ringway_team_peer` has not given may cost a fetch of every address.
int ringway_team_rank(struct ringway_team *team,
                      ringway_peer peer,
                      uint32_t *rank);

// Returns once every rank has called it. These rules hold for every collective:
//
// - All ranks make the same collectives in the same order, with the same root, length, type and
//   operation, and all use the blocking form or all the `start_` form.
// - Ranks that differ in the call, root or length get `RINGWAY_ERR_MISMATCH`, as do those that wait for
//   a rank whose arguments are wrong. The output is then unspecified, and the team can go on.
// - A collective that needs a lost member fails with `RINGWAY_ERR_PEER_LOST`.
// - A team's messages never meet the program's receives and probes, nor another team's.
// - `input` may be `output`; or, where one has a block for each rank, the other may be this rank's.
// - `ringway_cancel` has no effect on a collective.
int ringway_barrier(struct ringway_team *team);

// Starts a `ringway_barrier`.
int ringway_start_barrier(struct ringway_team *team, ringway_request *request);

// Replaces the `len` bytes of `buffer` with the root's.
int ringway_broadcast(struct ringway_team *team, void *buffer, size_t len, uint32_t root);

// Starts a `ringway_broadcast`.
int ringway_start_broadcast(struct ringway_team *team,
                            void *buffer,
                            size_t len,
                            uint32_t root,
                            ringway_request *request);

// Combines the `count` elements of all ranks' `input` into the root's `output`, position by position.
// `type` is one of `RINGWAY_TYPE_`, and `op` one of `RINGWAY_OP_SUM` to `RINGWAY_OP_XOR`. The others'
// `output` is not used.
int ringway_reduce(struct ringway_team *team,
                   const void *input,
                   void *output,
                   size_t count,
                   int type,
                   int op,
                   uint32_t root);

// Starts a `ringway_reduce`.
int ringway_start_reduce(struct ringway_team *team,
                         const void *input,
                         void *output,
                         size_t count,
                         int type,
                         int op,
                         uint32_t root,
                         ringway_request *request);

// Like `ringway_reduce`, into every rank's `output`. Every rank gets the same bits.
int ringway_allreduce(struct ringway_team *team,
                      const void *input,
                      void *output,
                      size_t count,
                      int type,
                      int op);

// Starts a `ringway_allreduce`.
int ringway_start_allreduce(struct ringway_team *team,
                            const void *input,
                            void *output,
                            size_t count,
                            int type,
                            int op,
                            ringway_request *request);

// Puts the `len` bytes of each rank's `input` in the root's `output`, in rank order. The others' `output`
// is not used.
int ringway_gather(struct ringway_team *team,
                   const void *input,
                   void *output,
                   size_t len,
                   uint32_t root);

// Starts a `ringway_gather`.
int ringway_start_gather(struct ringway_team *team,
                         const void *input,
                         void *output,
                         size_t len,
                         uint32_t root,
                         ringway_request *request);

// Like `ringway_gather`, into every rank's `output`.
int ringway_allgather(struct ringway_team *team, const void *input, void *output, size_t len);

// Starts a `ringway_allgather`.
int ringway_start_allgather(struct ringway_team *team,
                            const void *input,
                            void *output,
                            size_t len,
                            ringway_request *request);

// Puts each rank's block of `len` bytes, from the root's `input`, in its `output`. The others' `input` is
// not used.
int ringway_scatter(struct ringway_team *team,
                    const void *input,
                    void *output,
                    size_t len,
                    uint32_t root);

// Starts a `ringway_scatter`.
int ringway_start_scatter(struct ringway_team *team,
                          const void *input,
                          void *output,
                          size_t len,
                          uint32_t root,
                          ringway_request *request);

// Both buffers have a block of `len` bytes for each rank. Block j of rank i's `input` becomes block i of
// rank j's `output`.
int ringway_alltoall(struct ringway_team *team,
                     const void *input,
                     void *output,
                     size_t len);

// Starts a `ringway_alltoall`.
int ringway_start_alltoall(struct ringway_team *team,
                           const void *input,
                           void *output,
                           size_t len,
                           ringway_request *request);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RINGWAY_H */
