//! GEMM: multiplies Q8_0 weights by many tokens, with AVX-512's byte products.
//! Each lane holds a token, so the weights need no repacking, and can stay mapped from their file.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::q8_gemv::{BlockQ8, ROWS};

const LANES: usize = 16;

/// One block of each of sixteen tokens.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct InputTile {
    /// Four values of a token in each lane.
    fours: [[[i8; 4]; LANES]; 8],
    scales: [f32; LANES],
    /// Takes back what [`WeightTile`] adds.
    starts: [i32; LANES],
}

/// One block of each of [`ROWS`] rows, with 128 added to each weight, since the multiplication takes one unsigned side.
#[derive(Clone, Copy)]
struct WeightTile {
    fours: [[i32; 8]; ROWS],
    scales: [f32; ROWS],
}

/// Gives `put` each token's products with [`ROWS`] rows at a time. Rows and tokens are `blocks` long.
#[target_feature(enable = "avx512f,avx512vnni")]
pub fn multiply(
    weights: &[BlockQ8],
    inputs: &[BlockQ8],
    blocks: usize,
    mut put: impl FnMut(usize, usize, [f32; ROWS]),
) {
    for (index, group) in inputs.chunks(2 * LANES * blocks).enumerate() {
        let put = |token, row, sums| put(index * 2 * LANES + token, row, sums);
        if group.len() > LANES * blocks {
            stream::<2>(weights, group, blocks, put);
        } else {
            stream::<1>(weights, group, blocks, put);
        }
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn stream<const VECTORS: usize>(
    weights: &[BlockQ8],
    inputs: &[BlockQ8],
    blocks: usize,
    mut put: impl FnMut(usize, usize, [f32; ROWS]),
) {
    let input_tiles = rearrange::<VECTORS>(inputs, blocks);
    let mut weight_tiles = vec![WeightTile { fours: [[0; 8]; ROWS], scales: [0.0; ROWS] }; blocks];
    for (index, rows) in weights.chunks_exact(ROWS * blocks).enumerate() {
        for (at, weight_tile) in weight_tiles.iter_mut().enumerate() {
            *weight_tile = unsigned(std::array::from_fn(|row| &rows[row * blocks + at]));
        }
        let mut sums = [[_mm512_setzero_ps(); VECTORS]; ROWS];
        for (at, (weight_tile, input_tiles)) in weight_tiles.iter().zip(&input_tiles).enumerate() {
            let next_rows = rows.as_ptr().wrapping_add(ROWS * (blocks + at)).cast::<i8>();
            for line in [0, 64, 128] {
                _mm_prefetch::<_MM_HINT_T0>(next_rows.wrapping_add(line));
            }
            add_block(weight_tile, input_tiles, &mut sums);
        }
        let sums = sums.map(|row| row.map(cast::<_, [f32; LANES]>));
        for token in 0..inputs.len() / blocks {
            put(token, index * ROWS, std::array::from_fn(|row| sums[row].as_flattened()[token]));
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn add_block<const VECTORS: usize>(
    weight_tile: &WeightTile,
    input_tiles: &[InputTile; VECTORS],
    sums: &mut [[__m512; VECTORS]; ROWS],
) {
    let mut products = [input_tiles.each_ref().map(|inputs| cast(inputs.starts)); ROWS];
    for at in 0..8 {
        for (products, fours) in products.iter_mut().zip(&weight_tile.fours) {
            for (product, inputs) in products.iter_mut().zip(input_tiles) {
                *product = _mm512_dpbusd_epi32(*product, _mm512_set1_epi32(fours[at]), cast(inputs.fours[at]));
            }
        }
    }
    for row in 0..ROWS {
        for (vector, inputs) in input_tiles.iter().enumerate() {
            let scales = _mm512_mul_ps(_mm512_set1_ps(weight_tile.scales[row]), cast(inputs.scales));
            sums[row][vector] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(products[row][vector]), scales, sums[row][vector]);
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn unsigned(blocks: [&BlockQ8; ROWS]) -> WeightTile {
    let mut weight_tile = WeightTile { fours: [[0; 8]; ROWS], scales: [0.0; ROWS] };
    let mut scales = [0; 8];
    for (row, block) in blocks.into_iter().enumerate() {
        weight_tile.fours[row] = cast(_mm256_xor_si256(cast(block.values), _mm256_set1_epi8(i8::MIN)));
        scales[row] = block.scale.to_bits();
    }
    WeightTile { scales: cast(_mm_cvtph_ps(cast(scales))), ..weight_tile }
}

/// Lanes past the last token hold zeros.
#[target_feature(enable = "avx512f,avx512vnni")]
fn rearrange<const VECTORS: usize>(inputs: &[BlockQ8], blocks: usize) -> Vec<[InputTile; VECTORS]> {
    let rearranged = |at: usize, vector: usize| {
        let (mut fours, mut scales) = ([[[0; 4]; LANES]; 8], [0; LANES]);
        for (lane, block) in inputs[vector * LANES * blocks + at..].iter().step_by(blocks).take(LANES).enumerate() {
            scales[lane] = block.scale.to_bits();
            fours.iter_mut().zip(block.values.as_chunks::<4>().0).for_each(|(lanes, four)| lanes[lane] = *four);
        }
        let add = |sum, four| _mm512_dpbusd_epi32(sum, _mm512_set1_epi8(i8::MIN), cast(four));
        let starts = _mm512_sub_epi32(_mm512_setzero_si512(), fours.into_iter().fold(_mm512_setzero_si512(), add));
        InputTile { fours, scales: cast(_mm512_cvtph_ps(cast(scales))), starts: cast(starts) }
    };
    (0..blocks).map(|at| std::array::from_fn(|vector| rearranged(at, vector))).collect()
}
