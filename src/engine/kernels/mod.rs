//! Two of ggml's CPU kernels, replaced on x86 Linux for the passes that batching and speculation make, and for
//! prompts where the CPU has AVX-512.
//!
//! ggml is fast for one token and for a long prompt. Between the two, a pass of four tokens costs about as much as
//! four passes of one. Linker flags in `build.rs` send its calls here first, and any that do not suit go on to it.
#![expect(unsafe_code, reason = "ggml hands over raw tensors")]

mod attention;
mod product;
mod tiles;

use std::{
    ffi::c_void,
    ops::Range,
    slice,
    sync::atomic::{AtomicBool, Ordering},
};

use llama_cpp_sys_2::{GGML_TYPE_F16, GGML_TYPE_F32, GGML_TYPE_Q8_0, ggml_nbytes, ggml_tensor, ggml_type};

use self::attention::{Attention, Rows};

/// From this many tokens on, ggml's kernels are as fast as [`attention`] and [`product`]. Only [`tiles`] is faster.
const TOO_WIDE: usize = 64;
/// From this many, a product is faster with a token in each lane, even if most lanes are empty.
const FEWEST_TILED: usize = 7;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// For the whole process. Change it only while nothing decodes, since all threads of a pass must agree.
pub fn enable(on: bool) {
    ENABLED.store(on && suit_this_cpu(), Ordering::Relaxed);
}

fn suit_this_cpu() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

/// The start of ggml's `ggml_compute_params`. Each of its threads makes the same calls, with its own index.
#[repr(C)]
struct Worker {
    index: i32,
    count: i32,
}

impl Worker {
    /// In whole steps, which `total` is made of.
    fn share(&self, total: usize, step: usize) -> Range<usize> {
        let edge = |index: i32| total / step * index as usize / self.count as usize * step;
        edge(self.index)..edge(self.index + 1)
    }
}

unsafe extern "C" {
    #[rustfmt::skip]
    fn __real_llamafile_sgemm(
        worker: &Worker,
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

    fn __real_ggml_compute_forward_flash_attn_ext(worker: &Worker, output: *mut ggml_tensor);
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "C" fn __wrap_llamafile_sgemm(
    worker: &Worker, rows: usize, tokens: usize, blocks: usize,
    weights: *const c_void, weights_stride: usize, inputs: *const c_void, inputs_stride: usize,
    outputs: *mut f32, outputs_stride: usize,
    weights_type: ggml_type, inputs_type: ggml_type, outputs_type: ggml_type,
) -> bool {
    let tiled = tokens >= FEWEST_TILED && rows.is_multiple_of(tiles::ROWS) && tiles::suit_this_cpu();
    let suits = (weights_type, inputs_type, outputs_type) == (GGML_TYPE_Q8_0, GGML_TYPE_Q8_0, GGML_TYPE_F32)
        && (tiled || tokens < TOO_WIDE)
        && (weights_stride, inputs_stride) == (blocks, blocks);
    // SAFETY: ggml gives `rows` and `tokens` rows of `blocks` blocks, and room for each token's `rows` outputs.
    // No other thread writes this one's rows. `ENABLED` and `tiled` hold only on a CPU with the instructions used.
    unsafe {
        if !suits || !ENABLED.load(Ordering::Relaxed) {
            return __real_llamafile_sgemm(
                worker, rows, tokens, blocks, weights, weights_stride, inputs, inputs_stride,
                outputs, outputs_stride, weights_type, inputs_type, outputs_type,
            );
        }
        let own = worker.share(rows, if tiled { tiles::ROWS } else { 1 });
        let weights = slice::from_raw_parts(weights.cast::<product::Block>().add(own.start * blocks), own.len() * blocks);
        let inputs = slice::from_raw_parts(inputs.cast(), tokens * blocks);
        let place = |token, row| outputs.add(token * outputs_stride + own.start + row);
        if tiled {
            tiles::multiply(weights, inputs, blocks, |token, row, sums| place(token, row).cast::<[f32; _]>().write(sums));
        } else {
            product::multiply(weights, inputs, blocks, |token, row, sum| place(token, row).write(sum));
        }
    }
    true
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_ggml_compute_forward_flash_attn_ext(worker: &Worker, output: *mut ggml_tensor) {
    // SAFETY: ggml gives whole tensors that outlive the call, and `attention_of` checks their types and shapes.
    // The output has a row for each token and head, and no other thread writes this one's heads.
    // `ENABLED` is set only on a CPU with the instructions used.
    unsafe {
        let Some(attention) = attention_of(&*output).filter(|_| ENABLED.load(Ordering::Relaxed)) else {
            return __real_ggml_compute_forward_flash_attn_ext(worker, output);
        };
        let (data, heads) = ((*output).data.cast::<f32>(), attention.queries.heads);
        attention.run(worker.share(heads, 1), |token, head, row| {
            data.add((token * heads + head) * row.len()).copy_from_nonoverlapping(row.as_ptr(), row.len());
        });
    }
}

/// None unless it is plain attention of a few tokens over one 16-bit cache: no position bias, capped scores or sinks.
///
/// # Safety
///
/// `output` is ggml's tensor for flash attention.
unsafe fn attention_of(output: &ggml_tensor) -> Option<Attention<'_>> {
    let ([queries, keys, values, mask, sinks, ..], [scale, bias, cap, ..]) = (output.src, output.op_params);
    // SAFETY: each source is null or a tensor, and each type is that of the elements asked for.
    let attention = unsafe {
        Attention {
            queries: rows(queries, GGML_TYPE_F32)?,
            keys: rows(keys, GGML_TYPE_F16)?,
            values: rows(values, GGML_TYPE_F16)?,
            mask: rows(mask, GGML_TYPE_F16)?,
            scale: f32::from_bits(scale as u32),
        }
    };
    let is_plain = sinks.is_null() && (bias, cap) == (0, 0);
    (is_plain && attention.queries.count < TOO_WIDE && attention.is_supported()).then_some(attention)
}

/// # Safety
///
/// `tensor` is null or valid for `'a`, and `T` is the element of `kind`.
unsafe fn rows<'a, T>(tensor: *const ggml_tensor, kind: ggml_type) -> Option<Rows<'a, T>> {
    // SAFETY: the caller's promise. `ggml_nbytes` reaches to the end of the last row.
    unsafe {
        let tensor = tensor.as_ref().filter(|tensor| tensor.type_ == kind && tensor.nb[0] == size_of::<T>())?;
        let [width, count, heads, 1] = tensor.ne.map(|length| length as usize) else { return None };
        let [_, stride, head_stride, _] = tensor.nb.map(|bytes| bytes / size_of::<T>());
        let data = slice::from_raw_parts(tensor.data.cast(), ggml_nbytes(tensor) / size_of::<T>());
        Some(Rows { data, width, count, heads, stride, head_stride })
    }
}
