//! Our x86 kernels against ggml's, through the linker's wrappers, on a toy model at Q8_0.

use std::sync::atomic::Ordering;

use super::*;
use crate::{
    cabinet::Quantization,
    engine::{
        ContextParams, ffi,
        llama::{
            context::{Context, ContextSize},
            kernels::CALLS,
        },
    },
};

/// Every row of logits, from passes of each width that a kernel takes , over two sequences.
fn logits(weights: &LlamaModel, threads: usize, kernels: bool) -> Vec<Vec<f32>> {
    let params = ContextParams { threads, flash_attention: true, batch_tokens: 512, kernels };
    let mut context = Context::new(weights, ContextSize { sequences: 2, tokens: 256 }, params).unwrap();
    let (mut random, mut rows) = (fastrand::Rng::with_seed(4), Vec::new());
    for widths in [[70, 0], [0, 33], [1, 0], [1, 1], [2, 3], [4, 4], [17, 2]] {
        for (seq_id, width) in widths.into_iter().enumerate() {
            context.add(seq_id, &Vec::from_iter((0..width).map(|_| LlamaToken(random.i32(0..256)))), width).unwrap();
        }
        context.decode().unwrap();
        rows.extend((0..widths[0] + widths[1]).map(|row| context.logits(row as i32).to_vec()));
    }
    rows
}

#[test]
fn our_kernels_run_and_give_ggmls_logits_at_any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    let [floats, quantised] = ["f32.gguf", "q8.gguf"].map(|name| folder.path().join(name));
    let norm = |values: &mut dyn Iterator<Item = f32>| values.map(|value| value * value).sum::<f32>().sqrt();
    // ggml repacks Q8_0 for AMX, and then calls no matrix kernel of ours.
    let takes_products = !ffi::system_info().contains("AMX_INT8 = 1");
    for head_size in [64, 128] {
        Architecture::Llama.write(&floats, 4 * head_size, 1);
        ffi::quantize(&floats, &quantised, Quantization::Q8_0).unwrap();
        let weights = load_weights(&quantised);
        let (reference, on_one_thread) = (logits(&weights, 1, false), logits(&weights, 1, true));
        for threads in [1, 3, 8] {
            let before = CALLS.each_ref().map(|calls| calls.load(Ordering::Relaxed));
            let ours = logits(&weights, threads, true);
            let ran = [0, 1, 2].map(|kernel| CALLS[kernel].load(Ordering::Relaxed) > before[kernel]);
            assert_eq!(ran, [true, takes_products, takes_products]);
            assert!(ours == on_one_thread, "the logits at {threads} threads are not those at one");
            for (ours, ggmls) in ours.iter().zip(&reference) {
                // Activations are rounded to 8 bits, which turns a last-bit difference into a whole step.
                let error = norm(&mut ours.iter().zip(ggmls).map(|(a, b)| a - b)) / norm(&mut ggmls.iter().copied());
                assert!(error < 0.06, "{error} at {threads} threads");
            }
        }
    }
}
