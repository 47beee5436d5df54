//! Flash attention that reads each cached key and value once, for all the tokens and heads that use it.
//! Each token skips the cells that its mask hides, which in a batch are the other sequences'.

use std::{arch::x86_64::*, ops::Range};

use bytemuck::cast;
use half::f16;
use wide::f32x8;

/// Eight numbers. `wide` picks its instructions when it is compiled, which without `target-cpu` is for 128 bits, so
/// the loops that matter use these.
type Lanes = __m256;

// SAFETY: any bits are a vector.
const ZERO: Lanes = unsafe { std::mem::zeroed() };

/// The cells that are widened to 32 bits at a time. They must stay in the nearest cache.
const CELLS: usize = 64;

/// `count` rows of `width` for each of `heads`.
pub struct Rows<'a, T> {
    pub data: &'a [T],
    pub width: usize,
    pub count: usize,
    pub heads: usize,
    pub stride: usize,
    pub head_stride: usize,
}

impl<T> Rows<'_, T> {
    fn get(&self, row: usize, head: usize) -> &[T] {
        &self.data[row * self.stride + head * self.head_stride..][..self.width]
    }
}

pub struct Attention<'a> {
    /// A row for each token.
    pub queries: Rows<'a, f32>,
    /// A row for each cell. Several heads of the queries may share one of these.
    pub keys: Rows<'a, f16>,
    pub values: Rows<'a, f16>,
    /// A row for each token, with 0 for each cell that it sees and minus infinity for the rest.
    pub mask: Rows<'a, f16>,
    pub scale: f32,
}

/// A softmax in progress for one token and head, whose rows are `N` vectors wide.
struct OnlineSoftmax<const N: usize> {
    query: [Lanes; N],
    /// Weights are relative to this score.
    highest: f32,
    weights: f32x8,
    sum: [Lanes; N],
}

/// Some of a tile's cells.
struct Visible {
    cells: [u8; CELLS],
    count: usize,
}

impl Attention<'_> {
    pub fn is_supported(&self) -> bool {
        let Self { queries, keys, values, mask, .. } = self;
        matches!([queries.width, keys.width, values.width], [64, 64, 64] | [128, 128, 128])
            && (keys.heads, keys.count % CELLS, mask.heads) == (values.heads, 0, 1)
            && queries.heads % keys.heads == 0
            && (values.count, mask.width) == (keys.count, keys.count)
            && mask.count >= queries.count
            && (0..queries.count).all(|token| is_boolean(mask.get(token, 0)))
    }

    /// Gives `put` each token's output for each of `heads`.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn run(&self, heads: Range<usize>, mut put: impl FnMut(usize, usize, &[f32])) {
        match self.queries.width {
            64 => self.attend::<8>(heads, &mut put),
            _ => self.attend::<16>(heads, &mut put),
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn attend<const N: usize>(&self, heads: Range<usize>, put: &mut impl FnMut(usize, usize, &[f32])) {
        let tokens = 0..self.queries.count;
        let pairs = || heads.clone().flat_map(|head| tokens.clone().map(move |token| (token, head)));
        let mut running: Vec<_> =
            pairs().map(|(token, head)| OnlineSoftmax::<N>::new(self.queries.get(token, head), self.scale)).collect();
        let (mut keys, mut values) = ([[ZERO; N]; CELLS], [[ZERO; N]; CELLS]);
        let (sharing, mut visible) = (self.queries.heads / self.keys.heads, Vec::new());
        for first in (0..self.keys.count).step_by(CELLS) {
            let masks = tokens.clone().map(|token| unmasked(&self.mask.get(token, 0)[first..][..CELLS]));
            let mut used = 0;
            visible.clear();
            visible.extend(masks.inspect(|bits| used |= bits).map(Visible::from));
            let used = Visible::from(used);
            for (head, running) in heads.clone().zip(running.chunks_mut(tokens.len())).filter(|_| used.count > 0) {
                if head == heads.start || head % sharing == 0 {
                    widen(&self.keys, first, head / sharing, &used, &mut keys);
                    widen(&self.values, first, head / sharing, &used, &mut values);
                }
                for (running, visible) in running.iter_mut().zip(&visible).filter(|(_, visible)| visible.count > 0) {
                    running.take(visible, &keys, &values);
                }
            }
        }
        for ((token, head), OnlineSoftmax { weights, sum, .. }) in pairs().zip(running) {
            let total = _mm256_set1_ps(weights.reduce_add().max(f32::MIN_POSITIVE));
            put(token, head, bytemuck::cast_slice(&sum.map(|part| _mm256_div_ps(part, total))));
        }
    }
}

impl<const N: usize> OnlineSoftmax<N> {
    fn new(query: &[f32], scale: f32) -> Self {
        let query = std::array::from_fn(|part| cast(f32x8::from(query.as_chunks::<8>().0[part]) * scale));
        Self { query, highest: f32::MIN, weights: f32x8::ZERO, sum: [ZERO; N] }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn take(&mut self, visible: &Visible, keys: &[[Lanes; N]; CELLS], values: &[[Lanes; N]; CELLS]) {
        let mut scores = [f32x8::ZERO; CELLS / 8];
        let (scores, mut highest) = (&mut scores[..visible.count.div_ceil(8)], f32x8::splat(self.highest));
        for (score, cells) in scores.iter_mut().zip(visible.cells.as_chunks::<8>().0) {
            let mut products = [ZERO; 8];
            for (part, query) in self.query.iter().enumerate() {
                for (product, &cell) in products.iter_mut().zip(cells) {
                    *product = _mm256_fmadd_ps(keys[usize::from(cell) % CELLS][part], *query, *product);
                }
            }
            *score = cast(totals(products));
            highest = highest.fast_max(*score);
        }

        let highest = highest.reduce_max();
        let mut sum = self.sum;
        if highest > self.highest {
            let shrink = f32x8::splat(self.highest - highest).exp();
            (sum, self.weights, self.highest) =
                (sum.map(|part| _mm256_mul_ps(part, cast(shrink))), self.weights * shrink, highest);
        }
        let mut lanes = f32x8::from([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        for score in &mut *scores {
            *score = (*score - highest).exp() & lanes.simd_lt(f32x8::splat(visible.count as f32));
            (self.weights, lanes) = (self.weights + *score, lanes + 8.0);
        }
        for (&weight, &cell) in bytemuck::cast_slice::<_, f32>(scores).iter().zip(&visible.cells[..visible.count]) {
            for (sum, value) in sum.iter_mut().zip(&values[usize::from(cell) % CELLS]) {
                *sum = _mm256_fmadd_ps(*value, _mm256_set1_ps(weight), *sum);
            }
        }
        self.sum = sum;
    }
}

impl From<u64> for Visible {
    /// The places after the last cell repeat the first, so that a group of eight is always whole.
    fn from(mut bits: u64) -> Self {
        let count = bits.count_ones() as usize;
        if count == CELLS {
            return Self { cells: std::array::from_fn(|cell| cell as u8), count };
        }
        let mut cells = [bits.trailing_zeros() as u8; CELLS];
        for cell in &mut cells[..count] {
            *cell = bits.trailing_zeros() as u8;
            bits &= bits - 1;
        }
        Self { cells, count }
    }
}

/// The sum of each of eight vectors.
#[inline]
#[target_feature(enable = "avx2")]
fn totals([a, b, c, d, e, f, g, h]: [Lanes; 8]) -> Lanes {
    let pairs = |a, b| _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    let fours = |a, b| _mm256_add_ps(_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xee>(a, b));
    let (low, high) = (fours(pairs(a, b), pairs(c, d)), fours(pairs(e, f), pairs(g, h)));
    _mm256_add_ps(_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high))
}

/// Whether a mask only hides cells, and adds no bias. The fold has no early exit, so it is vectorised.
fn is_boolean(mask: &[f16]) -> bool {
    mask.iter().fold(true, |all, cell| all & (cell.to_bits() == 0 || cell.to_bits() == f16::NEG_INFINITY.to_bits()))
}

/// A bit for each cell that is seen.
#[target_feature(enable = "avx2")]
fn unmasked(mask: &[f16]) -> u64 {
    let signs = |[low, high]: [__m256i; 2]| {
        let bytes = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi16(low, high));
        u64::from(_mm256_movemask_epi8(bytes) as u32)
    };
    let [first, second] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(mask));
    !(signs(first) | signs(second) << 32)
}

#[target_feature(enable = "avx2,f16c")]
fn widen<const N: usize>(
    rows: &Rows<'_, f16>,
    first: usize,
    head: usize,
    used: &Visible,
    tile: &mut [[Lanes; N]; CELLS],
) {
    for cell in used.cells[..used.count].iter().map(|&cell| usize::from(cell)) {
        let row = rows.get(first + cell, head);
        for line in (0..8 * N).step_by(32) {
            _mm_prefetch::<_MM_HINT_T1>(row.as_ptr().wrapping_add(CELLS * rows.stride + line).cast());
        }
        for (wide, narrow) in tile[cell % CELLS].iter_mut().zip(row[..8 * N].as_chunks::<8>().0) {
            *wide = _mm256_cvtph_ps(cast(*narrow));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows<T>(data: &[T], width: usize, heads: usize) -> Rows<'_, T> {
        Rows { data, width, count: data.len() / width / heads, heads, stride: width * heads, head_stride: width }
    }

    /// By the textbook, in 64 bits.
    fn expected(attention: &Attention<'_>, token: usize, head: usize) -> Vec<f64> {
        let Attention { queries, keys, values, mask, scale } = attention;
        let shared = head / (queries.heads / keys.heads);
        let weight = |cell| {
            let pairs = queries.get(token, head).iter().zip(keys.get(cell, shared));
            let score: f64 = pairs.map(|(query, key)| f64::from(query * scale) * key.to_f64()).sum();
            (score + mask.get(token, 0)[cell].to_f64()).exp()
        };
        let weights: Vec<_> = (0..keys.count).map(weight).collect();
        let mean =
            |at: usize| (0..keys.count).map(|cell| weights[cell] * values.get(cell, shared)[at].to_f64()).sum::<f64>();
        (0..values.width).map(|at| mean(at) / weights.iter().sum::<f64>().max(f64::MIN_POSITIVE)).collect()
    }

    #[test]
    fn any_shape_and_mask_gives_the_textbook_result() {
        assert!(super::super::hooks::has_avx2());
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..30 {
            let (width, shared, sharing) = (64 * random.usize(1..3), random.usize(1..3), random.usize(1..4));
            let (tokens, cells, heads) = ([1, 3, 33][random.usize(..3)], CELLS * random.usize(1..4), shared * sharing);
            let (seen, first) = ([0.0, 0.02, 0.5, 1.0][random.usize(..4)], random.usize(..heads));
            let mut numbers = |count| -> Vec<_> { (0..count).map(|_| 8.0 * random.f32() - 4.0).collect() };
            let queries = numbers(tokens * heads * width);
            let [keys, values] =
                [(); 2].map(|()| Vec::from_iter(numbers(cells * shared * width).into_iter().map(f16::from_f32)));
            let hidden = |_| if random.f32() < seen { f16::ZERO } else { f16::NEG_INFINITY };
            let mask: Vec<_> = (0..tokens * cells).map(hidden).collect();
            let attention = Attention {
                queries: rows(&queries, width, heads),
                keys: rows(&keys, width, shared),
                values: rows(&values, width, shared),
                mask: rows(&mask, cells, 1),
                scale: 0.5,
            };
            let mut outputs = Vec::new();
            // SAFETY: the CPU has the instructions used.
            unsafe { attention.run(first..heads, |token, head, row| outputs.push((token, head, row.to_vec()))) };
            assert!(attention.is_supported() && outputs.len() == tokens * (heads - first));
            for (token, head, row) in outputs {
                assert!(
                    expected(&attention, token, head).iter().zip(row).all(|(a, b)| (a - f64::from(b)).abs() < 1e-3)
                );
            }
        }
    }
}
