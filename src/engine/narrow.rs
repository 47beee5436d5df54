//! Multiplies Q8_0 weights by a few tokens on x86, in one stream through memory.
//!
//! ggml's tiles suit a long prompt. Given two to eight tokens they wait on memory, so that two cost more than two
//! passes of one, and batching and speculation gain nothing. A linker flag in `build.rs` sends its products here
//! first. The arithmetic is that of ggml's own dot product, in the same order.
#![expect(unsafe_code, reason = "ggml hands over raw matrices, and vector loads take pointers")]

use std::{
    arch::x86_64::*,
    ffi::c_void,
    slice,
    sync::atomic::{AtomicBool, Ordering},
};

use llama_cpp_sys_2::{GGML_TYPE_F32, GGML_TYPE_Q8_0, ggml_type};

/// From here on ggml's tiles are as fast.
const TOO_WIDE: usize = 64;
/// The tokens whose sums fit in the registers together.
const GROUP: usize = 8;
/// How far ahead of the arithmetic the weights are requested, in bytes.
const READ_AHEAD: usize = 4096;

static ENABLED: AtomicBool = AtomicBool::new(true);

/// For the whole process. Call it only while nothing decodes, since all threads of a product must agree.
pub fn enable(on: bool) {
    ENABLED.store(on, Ordering::Relaxed);
}

/// ggml's `block_q8_0`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Block {
    scale: half::f16,
    values: [i8; 32],
}

/// The start of ggml's `ggml_compute_params`.
#[repr(C)]
struct Worker {
    index: i32,
    count: i32,
}

unsafe extern "C" {
    #[rustfmt::skip]
    fn __real_llamafile_sgemm(
        worker: *const Worker,
        rows: usize,
        tokens: usize,
        blocks: usize,
        weights: *const c_void,
        weights_stride: usize,
        inputs: *const c_void,
        inputs_stride: usize,
        outputs: *mut f32,
        outputs_stride: usize,
        weights_type: ggml_type,
        inputs_type: ggml_type,
        outputs_type: ggml_type,
    ) -> bool;
}

/// Each of ggml's threads calls this with the same matrices, and does its share of the rows.
#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "C" fn __wrap_llamafile_sgemm(
    worker: *const Worker, rows: usize, tokens: usize, blocks: usize,
    weights: *const c_void, weights_stride: usize, inputs: *const c_void, inputs_stride: usize,
    outputs: *mut f32, outputs_stride: usize,
    weights_type: ggml_type, inputs_type: ggml_type, outputs_type: ggml_type,
) -> bool {
    let suits = (weights_type, inputs_type, outputs_type) == (GGML_TYPE_Q8_0, GGML_TYPE_Q8_0, GGML_TYPE_F32)
        && tokens < TOO_WIDE
        && (weights_stride, inputs_stride) == (blocks, blocks);
    // SAFETY: ggml gives `rows` and `tokens` rows of `blocks` blocks, and room for each token's `rows` outputs.
    // No other thread writes this one's rows. This file is compiled only for a CPU with the instructions used.
    unsafe {
        if !suits || !ENABLED.load(Ordering::Relaxed) {
            return __real_llamafile_sgemm(
                worker, rows, tokens, blocks, weights, weights_stride, inputs, inputs_stride,
                outputs, outputs_stride, weights_type, inputs_type, outputs_type,
            );
        }
        let edge = |index: i32| rows * index as usize / (*worker).count as usize;
        let (first, end) = (edge((*worker).index), edge((*worker).index + 1));
        let weights = slice::from_raw_parts(weights.cast::<Block>().add(first * blocks), (end - first) * blocks);
        let inputs = slice::from_raw_parts(inputs.cast::<Block>(), tokens * blocks);
        multiply(weights, inputs, blocks, |token, row, sum| outputs.add(token * outputs_stride + first + row).write(sum));
    }
    true
}

/// Gives `put` each token's product with each row. Rows and tokens are `blocks` long.
#[target_feature(enable = "avx2,fma,f16c")]
fn multiply(weights: &[Block], inputs: &[Block], blocks: usize, mut put: impl FnMut(usize, usize, f32)) {
    for (index, group) in inputs.chunks(GROUP * blocks).enumerate() {
        let put = |token, row, sum| put(index * GROUP + token, row, sum);
        match group.len() / blocks {
            1 => stream::<1>(weights, group, put),
            2 => stream::<2>(weights, group, put),
            3 => stream::<3>(weights, group, put),
            4 => stream::<4>(weights, group, put),
            5 => stream::<5>(weights, group, put),
            6 => stream::<6>(weights, group, put),
            7 => stream::<7>(weights, group, put),
            _ => stream::<GROUP>(weights, group, put),
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn stream<const TOKENS: usize>(weights: &[Block], inputs: &[Block], mut put: impl FnMut(usize, usize, f32)) {
    let blocks = inputs.len() / TOKENS;
    let across = |block| std::array::from_fn::<_, TOKENS, _>(|token| &inputs[token * blocks + block]);
    let values: Vec<_> = (0..blocks).map(|block| across(block).map(|input| load(input))).collect();
    let scales: Vec<_> = (0..blocks).map(|block| across(block).map(|input| input.scale.to_f32())).collect();
    for (index, row) in weights.chunks_exact(blocks).enumerate() {
        let mut sums = [_mm256_setzero_ps(); TOKENS];
        for (block, (values, scales)) in row.iter().zip(values.iter().zip(&scales)) {
            _mm_prefetch::<_MM_HINT_T0>(block.values.as_ptr().wrapping_add(READ_AHEAD));
            let (signed, scale) = (load(block), _mm256_cvtph_ps(_mm_set1_epi16(block.scale.to_bits() as i16)));
            // The multiplication takes one unsigned side, so the weight's sign moves to the input.
            let unsigned = _mm256_abs_epi8(signed);
            for token in 0..TOKENS {
                let pairs = _mm256_maddubs_epi16(unsigned, _mm256_sign_epi8(values[token], signed));
                let fours = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
                sums[token] = _mm256_fmadd_ps(_mm256_mul_ps(scale, _mm256_set1_ps(scales[token])), fours, sums[token]);
            }
        }
        for (token, sum) in sums.into_iter().enumerate() {
            let four = _mm_add_ps(_mm256_extractf128_ps::<1>(sum), _mm256_castps256_ps128(sum));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            put(token, index, _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two))));
        }
    }
}

#[target_feature(enable = "avx2")]
fn load(block: &Block) -> __m256i {
    // SAFETY: the values are 32 bytes, and this load needs no alignment.
    unsafe { _mm256_loadu_si256(block.values.as_ptr().cast()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_shape_gives_the_exact_products() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let (rows, tokens, blocks) = (random.usize(0..9), random.usize(1..20), random.usize(1..4));
            // These scales keep every sum exact. Only a weight can be -128.
            let mut matrix = |rows, least| -> Vec<_> {
                let mut block = |_| Block {
                    scale: half::f16::from_f32([0.5, -1.0][random.usize(..2)]),
                    values: std::array::from_fn(|_| [least, 127, random.i8(least..)][random.usize(..3)]),
                };
                (0..rows * blocks).map(&mut block).collect()
            };
            let (weights, inputs, mut products) = (matrix(rows, -128), matrix(tokens, -127), vec![]);
            // SAFETY: this file is compiled only for a CPU with the instructions used.
            unsafe { multiply(&weights, &inputs, blocks, |token, row, sum| products.push((token, row, sum))) };

            let plain = |matrix: &[Block], row: usize| -> Vec<f32> {
                let expand = |block: &Block| block.values.map(|value| f32::from(value) * block.scale.to_f32());
                matrix[row * blocks..][..blocks].iter().flat_map(expand).collect()
            };
            assert_eq!(products.len(), rows * tokens);
            for (token, row, sum) in products {
                assert_eq!(
                    sum,
                    plain(&weights, row).iter().zip(plain(&inputs, token)).map(|(a, b)| a * b).sum::<f32>()
                );
            }
        }
    }
}
