//! Safe wrappers around llama.cpp. All `unsafe` code is here.

pub mod context;
pub mod ffi;
pub mod gguf;
#[cfg(own_kernels)]
pub mod kernels;
pub mod logits;
