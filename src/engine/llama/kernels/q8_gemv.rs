//! GEMV: multiplies Q8_0 weights by a few tokens, in one stream through memory.
//! The arithmetic is that of ggml's own dot product, in the same order.

use std::arch::x86_64::*;

/// The tokens whose sums fit in the registers together.
const GROUP: usize = 8;
/// How far ahead of the arithmetic the weights are requested, in bytes.
const READ_AHEAD: usize = 4096;

/// The rows of weights whose sums a GEMM keeps in the registers together.
pub const ROWS: usize = 4;

/// ggml's `block_q8_0`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BlockQ8 {
    pub scale: half::f16,
    pub values: [i8; 32],
}

/// Gives `put` each token's product with each row. Rows and tokens are `blocks` long.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn multiply(weights: &[BlockQ8], inputs: &[BlockQ8], blocks: usize, mut put: impl FnMut(usize, usize, f32)) {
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
fn stream<const TOKENS: usize>(weights: &[BlockQ8], inputs: &[BlockQ8], mut put: impl FnMut(usize, usize, f32)) {
    let blocks = inputs.len() / TOKENS;
    let across = |block| std::array::from_fn::<_, TOKENS, _>(|token| &inputs[token * blocks + block]);
    let values: Vec<_> = (0..blocks).map(|block| across(block).map(load)).collect();
    let scales: Vec<_> = (0..blocks).map(|block| across(block).map(|input| input.scale.to_f32())).collect();
    for (index, row) in weights.chunks_exact(blocks).enumerate() {
        let mut sums = [_mm256_setzero_ps(); TOKENS];
        for (block, (values, scales)) in row.iter().zip(values.iter().zip(&scales)) {
            _mm_prefetch::<_MM_HINT_T0>(block.values.as_ptr().wrapping_add(READ_AHEAD));
            let (signed, scale) = (load(block), _mm256_cvtph_ps(_mm_set1_epi16(block.scale.to_bits() as i16)));
            // The multiplication takes one unsigned side, so the weight's sign moves to the input.
            let unsigned = _mm256_abs_epi8(signed);
            for token in 0..TOKENS {
                let fours = _mm256_cvtepi32_ps(dot_fours(unsigned, _mm256_sign_epi8(values[token], signed)));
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

/// The products of the bytes, summed four at a time.
#[target_feature(enable = "avx2")]
fn dot_fours(unsigned: __m256i, signed: __m256i) -> __m256i {
    if cfg!(all(target_feature = "avx512vnni", target_feature = "avx512vl")) {
        // SAFETY: the whole build is for a CPU with this instruction.
        unsafe { _mm256_dpbusd_epi32(_mm256_setzero_si256(), unsigned, signed) }
    } else {
        _mm256_madd_epi16(_mm256_maddubs_epi16(unsigned, signed), _mm256_set1_epi16(1))
    }
}

fn load(block: &BlockQ8) -> __m256i {
    bytemuck::cast(block.values)
}

#[cfg(test)]
mod tests {
    use super::{
        super::{hooks, q8_gemm_avx2, q8_gemm_avx512},
        *,
    };

    #[test]
    fn any_shape_gives_the_exact_products() {
        assert!(hooks::has_avx2());
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let (rows, tokens, blocks) = (random.usize(0..13), random.usize(1..70), random.usize(1..4));
            // These scales keep every sum exact. Only a weight can be -128.
            let mut matrix = |rows, least| -> Vec<_> {
                let mut block = |_| BlockQ8 {
                    scale: half::f16::from_f32([0.5, -1.0][random.usize(..2)]),
                    values: std::array::from_fn(|_| [least, 127, random.i8(least..)][random.usize(..3)]),
                };
                (0..rows * blocks).map(&mut block).collect()
            };
            let (weights, inputs, mut products) = (matrix(rows, -128), matrix(tokens, -127), vec![]);
            // SAFETY: the CPU has the instructions used.
            unsafe { multiply(&weights, &inputs, blocks, |token, row, sum| products.push((token, row, sum))) };

            let (tiled, gemms) = (&weights[..rows / ROWS * ROWS * blocks], 1 + usize::from(hooks::has_avx512()));
            let mut put = |token, first, sums: [f32; _]| {
                products.extend((first..).zip(sums).map(|(row, sum)| (token, row, sum)));
            };
            // SAFETY: likewise.
            unsafe {
                q8_gemm_avx2::multiply(tiled, &inputs, blocks, &mut put);
                if hooks::has_avx512() {
                    q8_gemm_avx512::multiply(tiled, &inputs, blocks, put);
                }
            }

            let plain = |matrix: &[BlockQ8], row: usize| -> Vec<f32> {
                let expand = |block: &BlockQ8| block.values.map(|value| f32::from(value) * block.scale.to_f32());
                matrix[row * blocks..][..blocks].iter().flat_map(expand).collect()
            };
            assert_eq!(products.len(), (rows + gemms * tiled.len() / blocks) * tokens);
            for (token, row, sum) in products {
                assert_eq!(
                    sum,
                    plain(&weights, row).iter().zip(plain(&inputs, token)).map(|(a, b)| a * b).sum::<f32>()
                );
            }
        }
    }
}
