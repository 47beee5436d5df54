//! The process-wide calls into llama.cpp and the C library that have no safe wrapper.
#![expect(unsafe_code, reason = "llama-cpp-2 does not wrap these")]

use std::{
    cell::RefCell,
    ffi::{CStr, CString, c_char, c_void},
    io::Write,
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::{LazyLock, Once, OnceLock},
};

use anyhow::{Result, anyhow};
use llama_cpp_2::{
    context::{LlamaContext, session::LlamaStateSeqFlags},
    llama_backend::LlamaBackend,
};
use llama_cpp_sys_2 as sys;

use crate::cabinet::Quantization;

thread_local! {
    /// The first error that llama.cpp logged on this thread: later ones only repeat that something failed.
    static LOGGED_ERROR: RefCell<Option<String>> = const { RefCell::new(None) };
    /// What this thread is asking llama.cpp to do, in case it aborts.
    static TASK: RefCell<String> = const { RefCell::new(String::new()) };
}

/// What Metal logged of its tensor API, which it reports in no other way.
static HAS_TENSOR_API: OnceLock<bool> = OnceLock::new();

static VERBOSE: LazyLock<bool> = LazyLock::new(|| std::env::var_os("COUNCIL_LLAMA_LOG").is_some());

/// Starts llama.cpp once. On a Mac that starts Metal, which compiles its kernels the first time.
pub fn backend() -> &'static LlamaBackend {
    static BACKEND: LazyLock<LlamaBackend> = LazyLock::new(|| {
        route_messages();
        // The only failure is that the host program has started llama.cpp already.
        LlamaBackend::init().unwrap_or_else(|_| LlamaBackend {})
    });
    &BACKEND
}

/// Has llama.cpp's log and its aborts come here.
fn route_messages() {
    static ROUTED: Once = Once::new();
    // SAFETY: both callbacks are static functions that use no user data.
    ROUTED.call_once(|| unsafe {
        sys::llama_log_set(Some(on_log), std::ptr::null_mut());
        sys::ggml_set_abort_callback(Some(on_abort));
    });
}

unsafe extern "C" fn on_log(level: sys::ggml_log_level, text: *const c_char, _: *mut c_void) {
    // SAFETY: llama.cpp passes a C string that lives for this call.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    if *VERBOSE {
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
    if let Some((_, value)) = text.split_once("has tensor ") {
        let _ = HAS_TENSOR_API.set(value.contains("true"));
    }
    if level == sys::GGML_LOG_LEVEL_ERROR {
        let cause = text.split_once(": ").map_or(&*text, |(_function, cause)| cause);
        let _ = LOGGED_ERROR.try_with(|slot| _ = slot.borrow_mut().get_or_insert_with(|| cause.trim().to_owned()));
    }
}

/// llama.cpp cannot go on after a failed assertion. Leave with a message and the failure code, not a crash.
unsafe extern "C" fn on_abort(message: *const c_char) {
    // SAFETY: ggml passes a C string that lives for this call.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let assertion = message.rsplit_once('/').map_or(&*message, |(_folder, rest)| rest);
    let task = TASK.try_with(|task| task.borrow().clone()).unwrap_or_default();
    let _ = writeln!(std::io::stderr(), "error: {task}\nllama.cpp stopped at {assertion}");
    exit_now(1)
}

/// Runs one call into llama.cpp. A failure reads `failure`, then the cause that llama.cpp logged.
pub fn attempt<T, E: std::fmt::Display>(failure: &str, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    route_messages();
    LOGGED_ERROR.set(None);
    TASK.with_borrow_mut(|task| failure.clone_into(task));
    call().map_err(|error| anyhow!("{failure}: {}", LOGGED_ERROR.take().unwrap_or_else(|| error.to_string())))
}

/// Whether llama.cpp has logged an error during this thread's [`attempt`].
pub fn has_logged_error() -> bool {
    LOGGED_ERROR.with_borrow(Option::is_some)
}

/// None without Metal, or before it has started.
pub fn has_tensor_api() -> Option<bool> {
    HAS_TENSOR_API.get().copied()
}

/// Ends the process without exit handlers, since Metal's asserts that no model is alive.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Takes ggml's allocations, by a linker flag in `build.rs`, and asks Linux to back the large ones with huge pages.
/// Decoding reads all the weights for each token, and small pages cost it a tenth of its speed in address lookups.
#[cfg(target_os = "linux")]
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> i32 {
    const HUGE_PAGE: usize = 2 << 20;
    let large = size >= 2 * HUGE_PAGE;
    // SAFETY: the caller keeps `posix_memalign`'s contract, `free` accepts what `memalign` returns,
    // and the advice covers only this allocation and leaves its contents alone.
    unsafe {
        let block = libc::memalign(if large { alignment.max(HUGE_PAGE) } else { alignment }, size);
        if block.is_null() {
            return libc::ENOMEM;
        }
        if large {
            libc::madvise(block, size, libc::MADV_HUGEPAGE);
        }
        out.write(block);
    }
    0
}

/// One sequence's KV state. The safe wrapper hides these bytes, which we store.
pub fn sequence_state(context: &LlamaContext<'_>, sequence: usize) -> Vec<u8> {
    let (sequence, flags) = (sequence as i32, LlamaStateSeqFlags::empty());
    // The slack spares a copy when a checksum is added.
    let size = context.state_seq_get_size_ext(sequence, flags);
    let mut state = Vec::with_capacity(size + 8);
    state.resize(size, 0);
    // SAFETY: the buffer has the size that llama.cpp just gave.
    let written = unsafe { context.state_seq_get_data_ext(state.as_mut_ptr(), sequence, flags) };
    state.truncate(written);
    state
}

/// Says whether llama.cpp took `state`. If not, the sequence is empty.
pub fn restore_sequence(context: &mut LlamaContext<'_>, sequence: usize, state: &[u8]) -> bool {
    // SAFETY: llama.cpp reads within the slice, and checks each size in it against the context.
    unsafe { context.state_seq_set_data_ext(state, sequence as i32, LlamaStateSeqFlags::empty()) }
}

/// The most memory that this process has had resident.
pub fn peak_resident_bytes() -> u64 {
    // SAFETY: `rusage` is plain integers, and `getrusage` only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

/// The memory that macOS has wired, for all programs.
#[cfg(target_os = "macos")]
pub fn wired_bytes() -> Option<u64> {
    #[expect(deprecated, reason = "libc points to a further crate, for this one call")]
    // SAFETY: no preconditions. Each call takes a right to the port, so it is made once.
    static HOST: LazyLock<libc::mach_port_t> = LazyLock::new(|| unsafe { libc::mach_host_self() });
    // SAFETY: the statistics are plain integers, and `count` is their size.
    unsafe {
        let (mut statistics, mut count) = (std::mem::zeroed::<libc::vm_statistics64>(), libc::HOST_VM_INFO64_COUNT);
        let status = libc::host_statistics64(*HOST, libc::HOST_VM_INFO64, (&raw mut statistics).cast(), &raw mut count);
        (status == libc::KERN_SUCCESS).then(|| u64::from(statistics.wire_count) * libc::vm_page_size as u64)
    }
}

#[cfg(not(target_os = "macos"))]
pub fn wired_bytes() -> Option<u64> {
    None
}

/// llama.cpp's own list of the back ends and instructions that were compiled in.
pub fn system_info() -> String {
    static INFO: LazyLock<String> = LazyLock::new(|| {
        backend();
        // SAFETY: the string is valid until the next call, and `LazyLock` makes this the only one.
        unsafe { CStr::from_ptr(sys::llama_print_system_info()) }.to_string_lossy().into_owned()
    });
    INFO.clone()
}

pub(super) fn c_path(path: &Path) -> Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// llama.cpp's number for a format, as `general.file_type` holds it.
pub(super) fn file_type(format: Quantization) -> sys::llama_ftype {
    match format {
        Quantization::Q4_0 => sys::LLAMA_FTYPE_MOSTLY_Q4_0,
        Quantization::Q4_K_S => sys::LLAMA_FTYPE_MOSTLY_Q4_K_S,
        Quantization::Q4_K_M => sys::LLAMA_FTYPE_MOSTLY_Q4_K_M,
        Quantization::Q5_K_S => sys::LLAMA_FTYPE_MOSTLY_Q5_K_S,
        Quantization::Q5_K_M => sys::LLAMA_FTYPE_MOSTLY_Q5_K_M,
        Quantization::Q6_K => sys::LLAMA_FTYPE_MOSTLY_Q6_K,
        Quantization::Q8_0 => sys::LLAMA_FTYPE_MOSTLY_Q8_0,
    }
}

/// Writes `source`, which may be quantised already or the first of several shards, to `target` in `format`.
pub fn quantize(source: &Path, target: &Path, format: Quantization) -> Result<()> {
    backend();
    let (from, to) = (c_path(source)?, c_path(target)?);
    attempt(&format!("cannot quantise {} to {format}", source.display()), || {
        // SAFETY: the paths and parameters outlive the call, and the defaults hold no pointers.
        let status = unsafe {
            let params = sys::llama_model_quantize_params {
                ftype: file_type(format),
                allow_requantize: true,
                max_buf_size: 256 << 20,
                ..sys::llama_model_quantize_default_params()
            };
            sys::llama_model_quantize(from.as_ptr(), to.as_ptr(), &raw const params)
        };
        if status == 0 { Ok(()) } else { Err(format!("status {status}")) }
    })
}
