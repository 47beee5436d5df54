//! Safe wrappers around llama.cpp. All `unsafe` code is here.

pub mod context;
pub mod ffi;
pub mod gguf;
#[cfg(own_kernels)]
pub mod kernels;
pub mod logits;

/// This build has no kernels of ours to turn on.
#[cfg(not(own_kernels))]
pub mod kernels {
    pub fn select(_on: bool) -> impl Sized {}
}
