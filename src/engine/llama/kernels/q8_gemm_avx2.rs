//! GEMM: multiplies Q8_0 weights by many tokens, with AVX2's products of 16-bit pairs. Its byte products would
//! overflow, unless a third multiplication moved the signs. Each lane holds a token, as with AVX-512.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::q8_gemv::{BlockQ8, ROWS};

const LANES: usize = 8;
const PAIRS: usize = 16;
/// The tokens that share a pass over the weights. Their tiles must stay in the cache.
const GROUP: usize = 64;

/// One block of each of eight tokens.
struct InputTile {
    /// Two values of a token in each lane.
    pairs: [__m256i; PAIRS],
    scales: __m256,
}

/// One block of each of [`ROWS`] rows.
#[repr(C, align(32))]
struct WeightTile {
    pairs: [[i32; PAIRS]; ROWS],
    scales: [f32; ROWS],
}

/// Gives `put` each token's products with [`ROWS`] rows at a time. Rows and tokens are `blocks` long.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn multiply(
    weights: &[BlockQ8],
    inputs: &[BlockQ8],
    blocks: usize,
    mut put: impl FnMut(usize, usize, [f32; ROWS]),
) {
    let mut weight_tiles = Vec::with_capacity(blocks);
    for (group, first) in inputs.chunks(GROUP * blocks).zip((0..).step_by(GROUP)) {
        let input_tiles: Vec<_> = group.chunks(LANES * blocks).map(|tokens| rearrange(tokens, blocks)).collect();
        let (twos, rest) = input_tiles.as_chunks::<2>();
        for (index, rows) in weights.chunks_exact(ROWS * blocks).enumerate() {
            weight_tiles.clear();
            weight_tiles.extend((0..blocks).map(|at| widen(std::array::from_fn(|row| &rows[row * blocks + at]))));
            let next_rows = rows.as_ptr_range().end;
            let sums = (twos.iter().flat_map(|two| dot(&weight_tiles, two, next_rows)))
                .chain(rest.iter().flat_map(|one| dot(&weight_tiles, std::array::from_ref(one), next_rows)));
            for (lanes, start) in sums.zip((first..).step_by(LANES)) {
                for lane in 0..LANES.min(inputs.len() / blocks - start) {
                    put(start + lane, index * ROWS, lanes.map(|row| row[lane]));
                }
            }
        }
    }
}

/// The products of the rows with `VECTORS` times eight tokens. The `next_rows` are prefetched meanwhile.
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn dot<const VECTORS: usize>(
    weight_tiles: &[WeightTile],
    input_tiles: &[Vec<InputTile>; VECTORS],
    next_rows: *const BlockQ8,
) -> [[[f32; LANES]; ROWS]; VECTORS] {
    let mut sums = [[_mm256_setzero_ps(); ROWS]; VECTORS];
    for (at, weights) in weight_tiles.iter().enumerate() {
        for line in [0, 64, 128] {
            _mm_prefetch::<_MM_HINT_T1>(next_rows.wrapping_add(ROWS * at).cast::<i8>().wrapping_add(line));
        }
        let inputs = input_tiles.each_ref().map(|tiles| &tiles[at]);
        let mut products = [[_mm256_setzero_si256(); ROWS]; VECTORS];
        for pair in 0..PAIRS {
            for (products, inputs) in products.iter_mut().zip(inputs) {
                for (product, pairs) in products.iter_mut().zip(&weights.pairs) {
                    let two = _mm256_madd_epi16(_mm256_set1_epi32(pairs[pair]), inputs.pairs[pair]);
                    *product = _mm256_add_epi32(*product, two);
                }
            }
        }
        for (vector, inputs) in inputs.into_iter().enumerate() {
            for row in 0..ROWS {
                let scales = _mm256_mul_ps(_mm256_set1_ps(weights.scales[row]), inputs.scales);
                sums[vector][row] =
                    _mm256_fmadd_ps(_mm256_cvtepi32_ps(products[vector][row]), scales, sums[vector][row]);
            }
        }
    }
    sums.map(cast)
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn widen(blocks: [&BlockQ8; ROWS]) -> WeightTile {
    let scales = cast([blocks.map(|block| block.scale.to_bits()), [0; ROWS]]);
    WeightTile { pairs: blocks.map(|block| pairs(block)), scales: cast(_mm_cvtph_ps(scales)) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn pairs(block: &BlockQ8) -> [i32; PAIRS] {
    cast(cast::<_, [__m128i; 2]>(block.values).map(|half| _mm256_cvtepi8_epi16(half)))
}

/// Lanes past the last token hold zeros.
#[target_feature(enable = "avx2,f16c")]
fn rearrange(tokens: &[BlockQ8], blocks: usize) -> Vec<InputTile> {
    let tile = |at: usize| {
        let (mut across, mut scales) = ([[0; LANES]; PAIRS], [0; LANES]);
        for (lane, block) in tokens[at..].iter().step_by(blocks).take(LANES).enumerate() {
            scales[lane] = block.scale.to_bits();
            across.iter_mut().zip(pairs(block)).for_each(|(lanes, pair)| lanes[lane] = pair);
        }
        InputTile { pairs: cast(across), scales: _mm256_cvtph_ps(cast(scales)) }
    };
    (0..blocks).map(tile).collect()
}
