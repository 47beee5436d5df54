//! Replacements for two of ggml's CPU kernels on x86 Linux: flash attention and the Q8_0 matrix product.
//!
//! ggml is fast for one token and for a long prefill. Between the two, where batching and speculation work, a forward
//! pass of four tokens costs about as much as four passes of one.
#![expect(unsafe_code, reason = "ggml hands over raw tensors")]

mod attention;
mod hooks;
mod q8_gemm_avx2;
mod q8_gemm_avx512;
mod q8_gemv;

#[cfg(test)]
pub use hooks::CALLS;
pub use hooks::select;
