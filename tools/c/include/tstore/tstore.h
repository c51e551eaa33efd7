// tstore's C interface: C99, also valid C++. Link with `pkg-config --libs tstore`, or CMake's tstore::c.
//
// These rules hold for every call.
//
// Status   It returns TSTORE_OK or the kind of failure, and then tstore_last_error() has the message. After a failure
//          the handle or block that it would have made is NULL. Messages give shapes and axes in C's order.
// NULL     A pointer may be NULL only where its comment says so, or if it would point to no elements. Otherwise that is
//          TSTORE_INVALID_ARGUMENT. Releasing NULL does nothing.
// Memory   It keeps no pointer that it is given. A result marked "allocated" is one block, for tstore_free().
// Arrays   The caller's elements are given by `dtype`, `ndim`, the extents, `strides` and `data`. Strides are in bytes
//          and of any sign, and NULL means packed in C order. Elements are converted to and from the tensor's type, and
//          a value that the new type cannot hold is TSTORE_INVALID_ARGUMENT. Rounding to a float is no error.
// Text     Is UTF-8 and ends with a zero byte.
// Threads  May share any handle, but none may be using it when it is closed. The caller's floating-point traps,
//          rounding and flags neither affect a call nor are changed by it. A calling thread needs 128 KiB of stack.
//          pthread_cancel() takes effect only after the call returns, so give tstore_wait() a finite timeout.
// Cores    tstore uses only those that the thread which first uses it may run on. Under OMP_PROC_BIND or an MPI
//          binding, that may be one.
// Versions A program keeps working with any later libtstore.so.1. That may add functions, constants, statuses, and
//          fields at the end of a struct.
#ifndef TSTORE_TSTORE_H
#define TSTORE_TSTORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A store, or a transaction or snapshot of one. Through a store, each change is one commit.
typedef struct tstore_store tstore_store;
/// A tensor, as the store, transaction or snapshot that it came from sees it.
typedef struct tstore_tensor tstore_tensor;

/// Statuses.
enum {
  TSTORE_OK = 0,
  TSTORE_ERROR = 1,              ///< Of no other kind.
  TSTORE_NOT_FOUND = 2,          ///< No such store, tensor, tag or attribute.
  TSTORE_EXISTS = 3,             ///< The name or path is taken.
  TSTORE_READ_ONLY = 4,          ///< The store, snapshot or tensor does not accept writes.
  TSTORE_CONFLICT = 5,           ///< Another commit changed what a transaction relied on. Run it again.
  TSTORE_BUSY = 6,               ///< Another writer holds what the call needs.
  TSTORE_EXPIRED = 7,            ///< That generation has been reclaimed.
  TSTORE_CORRUPT = 8,            ///< Stored bytes are damaged.
  TSTORE_UNSUPPORTED = 9,        ///< This version, kind of storage or filesystem cannot serve the request.
  TSTORE_INVALID_ARGUMENT = 10,  ///< A wrong pointer, shape, value or option, or a handle whose source has ended.
  TSTORE_INVALID_INDEX = 11,     ///< A selection that does not fit the tensor.
  TSTORE_INVALID_TYPE = 12,      ///< A type that the call does not accept.
  TSTORE_IO_ERROR = 13,          ///< Any other failure of the operating system.
  TSTORE_NO_SPACE = 14,          ///< The disk or a quota is full.
  TSTORE_NO_MEMORY = 15,
  TSTORE_TIMEOUT = 16  ///< tstore_wait() saw no commit in time.
};

/// The common element types. tstore_dtype() gives the others, such as dates and 8-bit floats.
enum {
  TSTORE_BOOL = 1,  ///< One byte.
  TSTORE_INT8 = 2,
  TSTORE_INT16 = 3,
  TSTORE_INT32 = 4,
  TSTORE_INT64 = 5,
  TSTORE_UINT8 = 6,
  TSTORE_UINT16 = 7,
  TSTORE_UINT32 = 8,
  TSTORE_UINT64 = 9,
  TSTORE_FLOAT16 = 10,
  TSTORE_BFLOAT16 = 11,
  TSTORE_FLOAT32 = 12,
  TSTORE_FLOAT64 = 13,
  TSTORE_COMPLEX64 = 16,
  TSTORE_COMPLEX128 = 17
};

/// Kinds of storage.
enum {
  TSTORE_CHUNKED = 1,  ///< Compressed, checksummed and transactional.
  TSTORE_MAPPED = 2    ///< One flat file that behaves like shared memory.
};

/// Flags, to join with |. Each call lists those that it takes, and refuses the rest.
enum {
  TSTORE_WRITE = 1 << 0,
  TSTORE_CREATE = 1 << 1,
  TSTORE_CREATE_NEW = 1 << 2,
  TSTORE_NO_SYNC = 1 << 3,
  TSTORE_OVERWRITE = 1 << 4,
  TSTORE_EXIST_OK = 1 << 5,
  TSTORE_SKIP_MAPPED = 1 << 6,
  TSTORE_SATURATE = 1 << 7
};

/// The most axes of a tensor, and bytes in the name of a tensor, axis or tag.
enum { TSTORE_MAX_NDIM = 32, TSTORE_MAX_NAME = 400 };

// ---- The library

/// "major.minor.patch".
const char* tstore_version(void);
/// The message of this thread's last failure, or "". It is valid until the thread's next failure, or its end.
const char* tstore_last_error(void);
/// Releases a result that is marked "allocated", with all that it points to.
void tstore_free(void* block);
/// Finds a type by NumPy's name for it, such as "float32" or "datetime64[s]". Dates convert to and from TSTORE_INT64.
int tstore_dtype(const char* name, int* dtype);

// ---- Stores

/// Set `size` to the struct's sizeof. Any other field that is zero has its default.
typedef struct tstore_open_options {
  size_t size;
  int64_t threads;      ///< The most that one call uses. By default, one for each core that tstore may use.
  int64_t cache_bytes;  ///< The bound on decoded chunks kept for later reads: 32 MiB. -1 keeps none.
  double busy_timeout;  ///< Seconds to wait for another writer that makes no progress: 30. -1 does not wait.
} tstore_open_options;

/// Opens the folder at `path`, which any number of processes may do at once. `options` may be NULL.
///
/// With no flags it is read-only. TSTORE_WRITE allows changes, TSTORE_CREATE also makes the store if it is missing, and
/// TSTORE_CREATE_NEW insists on that. A store made with TSTORE_NO_SYNC survives a killed process, but not power loss;
/// it keeps that setting, and any other store refuses the flag.
int tstore_open(const char* path, int flags, const tstore_open_options* options, tstore_store** store);
/// Releases a store, transaction or snapshot, even if it fails. A transaction rolls back unless it was committed. The
/// tensors that came from it then refuse every call, and still need closing.
int tstore_close(tstore_store* store);

/// The newest commit that `store` sees. A new store is at 0, and each commit adds 1.
int tstore_generation(tstore_store* store, uint64_t* generation);
/// Waits for a generation later than `after`, for up to `timeout` seconds or, if that is negative, without limit.
/// `generation` may be NULL. Not for a transaction or snapshot.
int tstore_wait(tstore_store* store, uint64_t after, double timeout, uint64_t* generation);

/// The names of the tensors that start with `prefix`, or all if that is NULL: allocated, sorted and ending with NULL.
int tstore_keys(tstore_store* store, const char* prefix, char*** names);
int tstore_rename(tstore_store* store, const char* from, const char* to);
int tstore_remove(tstore_store* store, const char* name);

// ---- Transactions, snapshots and tags

/// Begins changes that are committed together or not at all. `message` is for the log, and may be NULL.
///
/// A transaction reads its own writes, but cannot use the existing elements of a mapped tensor. Until it ends, this
/// thread cannot write through `store` itself. TSTORE_CONFLICT from any call has rolled it back.
int tstore_transaction(tstore_store* store, const char* message, tstore_store** transaction);
/// Ends the transaction, whatever the outcome; it still needs closing. `generation` may be NULL.
int tstore_commit(tstore_store* transaction, uint64_t* generation);

/// A read-only store as of `tag`, or as of now if that is NULL. Its data stays on disk until it is closed. It can open
/// a mapped tensor only if that is constant, or the tag has a copy of it.
int tstore_snapshot(tstore_store* store, const char* tag, tstore_store** snapshot);
/// The same for a generation that is the newest, tagged, or held by a snapshot. Any other may be TSTORE_EXPIRED.
int tstore_snapshot_at(tstore_store* store, uint64_t generation, tstore_store** snapshot);

/// Keeps today's data under a name, or in a transaction the data that it commits. A tag of that name is moved with
/// TSTORE_OVERWRITE, or left with TSTORE_EXIST_OK. Mapped tensors are copied, unless TSTORE_SKIP_MAPPED is given.
int tstore_tag(tstore_store* store, const char* name, int flags);
int tstore_untag(tstore_store* store, const char* name);
/// Allocated, sorted and ending with NULL. Not for a transaction or snapshot.
int tstore_tags(tstore_store* store, char*** names);
/// Commits a generation equal to the tag's. It overwrites the elements of mapped tensors, even under live views, unless
/// TSTORE_SKIP_MAPPED is given.
int tstore_restore(tstore_store* store, const char* tag, int flags);

// ---- Tensors

/// Set `size` to the struct's sizeof. Any other field that is zero has its default.
typedef struct tstore_create_options {
  size_t size;
  int storage;              ///< TSTORE_CHUNKED by default.
  int fill_dtype;           ///< The type at `fill_value`. By default, the tensor's.
  const void* fill_value;   ///< What unwritten elements read as: 0, or for dates NaT.
  const int64_t* chunks;    ///< An extent for each axis, where -1 is all of it. By default it is chosen from the shape.
  const char* codec;        ///< "zstd" by default.
  const char* const* dims;  ///< A name for each axis.
} tstore_create_options;

/// `options` may be NULL, and so may `tensor` if no handle is wanted. TSTORE_OVERWRITE replaces a tensor of that name.
/// TSTORE_EXIST_OK opens it as it is, if its type and all extents after the first agree.
/// TSTORE_SATURATE is as below.
int tstore_create(tstore_store* store, const char* name, int dtype, int ndim, const int64_t* shape, int flags,
                  const tstore_create_options* options, tstore_tensor** tensor);
/// From a store the handle is live: each call sees the newest commit, and it follows a rename.
///
/// With TSTORE_SATURATE, reads and writes through it cast a value that does not fit, instead of failing. That drops a
/// fraction or imaginary part, clamps to the finite range, and makes NaN 0 in integers.
int tstore_tensor_open(tstore_store* store, const char* name, int flags, tstore_tensor** tensor);
int tstore_tensor_close(tstore_tensor* tensor);

/// A tensor's description as of one generation. Only the library makes these.
typedef struct tstore_info {
  const char* name;
  const char* dtype_name;  ///< As for tstore_dtype(), or "str" or "bytes".
  int dtype;
  int item_size;  ///< 0 for "str" and "bytes".
  int storage;
  int ndim;
  const int64_t* shape;     ///< -1 for a ragged axis.
  const int64_t* chunks;    ///< NULL for a mapped tensor.
  const char* codec;        ///< NULL for a mapped tensor.
  const char* const* dims;  ///< NULL if the axes have no names.
  const void* fill_value;   ///< One element of `dtype`. NULL for text, bytes and ragged rows.
  uint64_t generation;      ///< The last commit that changed it.
  uint64_t stored_bytes;    ///< On disk, after compression.
} tstore_info;

/// Allocated. Text, bytes and ragged rows can be described, but reading or writing them is TSTORE_INVALID_TYPE.
int tstore_tensor_info(tstore_tensor* tensor, tstore_info** info);
int tstore_ndim(tstore_tensor* tensor, int* ndim);
/// Fills `ndim` extents, which must be as many as the tensor has.
int tstore_shape(tstore_tensor* tensor, int ndim, int64_t* shape);
/// New elements read as the fill value. A mapped tensor can only grow, and only along its first axis.
int tstore_resize(tstore_tensor* tensor, int ndim, const int64_t* shape);

// ---- Elements
//
// On each of the tensor's `ndim` axes, a selection is `count` positions: start, start + step, and so on. They count
// from 0, and must all lie in the tensor. NULL for `start` is zeros, and for `step` ones. A step may be negative. The
// caller's array has the extents `count`.

/// Reads from one generation. A failure may leave `data` partly written.
int tstore_read(tstore_tensor* tensor, int ndim, const int64_t* start, const int64_t* count, const int64_t* step,
                int dtype, const int64_t* strides, void* data);
/// A chunked tensor changes atomically. A mapped one changes in place: that makes no commit, wakes no tstore_wait(),
/// and is durable only after tstore_flush() or tstore_close(). A bad selection or value changes nothing.
int tstore_write(tstore_tensor* tensor, int ndim, const int64_t* start, const int64_t* count, const int64_t* step,
                 int dtype, const int64_t* strides, const void* data);
/// Adds rows, whose `shape` is the tensor's but for the first extent, or one row, which lacks that axis. Concurrent
/// appends take turns. `first` gets the position of the first new row, and may be NULL.
int tstore_append(tstore_tensor* tensor, int ndim, const int64_t* shape, int dtype, const int64_t* strides,
                  const void* data, int64_t* first);

/// A mapped tensor's own elements, packed in C order. Only the library makes these.
typedef struct tstore_view {
  void* data;
  int dtype;
  int ndim;
  const int64_t* shape;
} tstore_view;

/// The view keeps its address and shape until tstore_unmap(), even if the tensor grows, is removed or is closed with
/// its store. With TSTORE_WRITE, other processes see stores to `data` at once. Without it, storing is undefined.
int tstore_map(tstore_tensor* tensor, int flags, tstore_view** view);
int tstore_unmap(tstore_view* view);
/// Makes what was stored in a mapped tensor durable, and commits a generation. A chunked tensor needs none.
int tstore_flush(tstore_tensor* tensor);

// ---- Attributes
//
// These belong to the tensor called `name` or, if that is NULL, to the store. Each value is JSON, which the calls for
// text and numbers write and parse. Asking for a value of another kind is TSTORE_INVALID_TYPE.

/// Allocated, sorted and ending with NULL.
int tstore_attr_keys(tstore_store* store, const char* name, char*** keys);
/// Allocated.
int tstore_attr_json(tstore_store* store, const char* name, const char* key, char** json);
/// Allocated.
int tstore_attr_text(tstore_store* store, const char* name, const char* key, char** text);
/// How many numbers the value has.
int tstore_attr_size(tstore_store* store, const char* name, const char* key, int64_t* size);
/// The array has the value's shape, or else as many elements on at most one axis, which it gets in C order.
int tstore_attr_numbers(tstore_store* store, const char* name, const char* key, int ndim, const int64_t* shape,
                        int dtype, const int64_t* strides, void* data);

int tstore_set_attr_json(tstore_store* store, const char* name, const char* key, const char* json);
int tstore_set_attr_text(tstore_store* store, const char* name, const char* key, const char* text);
/// Keeps the array's type and shape. With `ndim` 0 that is one number.
int tstore_set_attr_numbers(tstore_store* store, const char* name, const char* key, int ndim, const int64_t* shape,
                            int dtype, const int64_t* strides, const void* data);
/// Succeeds too if there is no such key.
int tstore_remove_attr(tstore_store* store, const char* name, const char* key);

#ifdef __cplusplus
}
#endif

#endif
