//! Linker flags in `build.rs` send ggml's calls of two private functions here. Any that do not suit go on to ggml.

use std::{
    ffi::c_void,
    ops::Range,
    slice,
    sync::{
        PoisonError, RwLock, RwLockReadGuard,
        atomic::{AtomicBool, Ordering},
    },
};

use llama_cpp_sys_2::{
    GGML_PREC_DEFAULT, GGML_PREC_F32, GGML_TYPE_F16, GGML_TYPE_F32, GGML_TYPE_Q8_0, ggml_is_contiguous, ggml_nbytes,
    ggml_tensor, ggml_type,
};

use super::{
    attention::{Attention, Rows},
    q8_gemm_avx2, q8_gemm_avx512,
    q8_gemv::{self, ROWS},
};

/// From this many tokens on, ggml's kernels are as fast as ours, except for the GEMM.
const TOO_WIDE: usize = 64;
/// From this many, the GEMM, with a token in each lane, beats the GEMV even if most lanes are empty.
const FEWEST_TILED: usize = 7;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// How often attention, the GEMV and the GEMM have run.
#[cfg(test)]
pub static CALLS: [std::sync::atomic::AtomicUsize; 3] = [const { std::sync::atomic::AtomicUsize::new(0) }; 3];

/// Turns the kernels on or off for as long as the guard lives. The switch is the process's and all threads of a
/// forward pass must agree, so this waits for any pass that wants the opposite.
pub fn select(on: bool) -> RwLockReadGuard<'static, ()> {
    static SWITCH: RwLock<()> = RwLock::new(());
    let on = on && has_avx2();
    loop {
        let guard = SWITCH.read().unwrap_or_else(PoisonError::into_inner);
        if ENABLED.load(Ordering::Relaxed) == on {
            return guard;
        }
        drop(guard);
        let _alone = SWITCH.write();
        ENABLED.store(on, Ordering::Relaxed);
    }
}

pub fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni")
}

pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

/// ggml's `ggml_compute_params`. Each of its threads makes the same calls, with its own index.
#[repr(C)]
struct ComputeParams {
    index: i32,
    count: i32,
    _scratch_size: usize,
    _scratch: *mut c_void,
    _thread_pool: *mut c_void,
    /// ggml's reference implementation is wanted.
    use_ref: bool,
}

impl ComputeParams {
    /// In whole steps, which `total` is made of.
    fn share(&self, total: usize, step: usize) -> Range<usize> {
        let edge = |index: i32| total / step * index as usize / self.count as usize * step;
        edge(self.index)..edge(self.index + 1)
    }
}

unsafe extern "C" {
    #[rustfmt::skip]
    fn __real_llamafile_sgemm(
        worker: &ComputeParams,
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

    fn __real_ggml_compute_forward_flash_attn_ext(worker: &ComputeParams, output: *mut ggml_tensor);
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "C" fn __wrap_llamafile_sgemm(
    worker: &ComputeParams, rows: usize, tokens: usize, blocks: usize,
    weights: *const c_void, weights_stride: usize, inputs: *const c_void, inputs_stride: usize,
    outputs: *mut f32, outputs_stride: usize,
    weights_type: ggml_type, inputs_type: ggml_type, outputs_type: ggml_type,
) -> bool {
    let tiled = tokens >= FEWEST_TILED && rows.is_multiple_of(ROWS);
    let suits = (weights_type, inputs_type, outputs_type) == (GGML_TYPE_Q8_0, GGML_TYPE_Q8_0, GGML_TYPE_F32)
        && (tiled || tokens < TOO_WIDE)
        && (weights_stride, inputs_stride) == (blocks, blocks);
    // SAFETY: ggml gives `rows` and `tokens` rows of `blocks` blocks, and room for each token's `rows` outputs.
    // No other thread writes this one's rows. `ENABLED` is set only on a CPU with AVX2.
    unsafe {
        if !suits || !ENABLED.load(Ordering::Relaxed) {
            return __real_llamafile_sgemm(
                worker, rows, tokens, blocks, weights, weights_stride, inputs, inputs_stride,
                outputs, outputs_stride, weights_type, inputs_type, outputs_type,
            );
        }
        #[cfg(test)]
        CALLS[1 + usize::from(tiled)].fetch_add(1, Ordering::Relaxed);
        let own = worker.share(rows, if tiled { ROWS } else { 1 });
        let weights = slice::from_raw_parts(weights.cast::<q8_gemv::BlockQ8>().add(own.start * blocks), own.len() * blocks);
        let inputs = slice::from_raw_parts(inputs.cast(), tokens * blocks);
        let place = |token, row| outputs.add(token * outputs_stride + own.start + row);
        let put_rows = |token, row, sums| place(token, row).cast::<[f32; ROWS]>().write(sums);
        match tiled {
            true if has_avx512() => q8_gemm_avx512::multiply(weights, inputs, blocks, put_rows),
            true => q8_gemm_avx2::multiply(weights, inputs, blocks, put_rows),
            false => q8_gemv::multiply(weights, inputs, blocks, |token, row, sum| place(token, row).write(sum)),
        }
    }
    true
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_ggml_compute_forward_flash_attn_ext(worker: &ComputeParams, output: *mut ggml_tensor) {
    // SAFETY: ggml gives whole tensors that outlive the call, and `attention_of` checks their types and shapes.
    // The output has a row for each token and head, and no other thread writes this one's heads.
    // `ENABLED` is set only on a CPU with the instructions used.
    unsafe {
        let wanted = ENABLED.load(Ordering::Relaxed) && !worker.use_ref;
        let Some(attention) = wanted.then(|| attention_of(&*output)).flatten() else {
            return __real_ggml_compute_forward_flash_attn_ext(worker, output);
        };
        #[cfg(test)]
        CALLS[0].fetch_add(1, Ordering::Relaxed);
        let (data, heads) = ((*output).data.cast::<f32>(), attention.queries.heads);
        attention.run(worker.share(heads, 1), |token, head, row| {
            data.add((token * heads + head) * row.len()).copy_from_nonoverlapping(row.as_ptr(), row.len());
        });
    }
}

/// None unless it is plain attention of a few tokens over one 16-bit KV cache. Any further source or parameter, such
/// as sinks, ALiBi, soft-capping or one that a later ggml adds, leaves it to ggml.
///
/// # Safety
///
/// `output` is ggml's tensor for flash attention.
unsafe fn attention_of(output: &ggml_tensor) -> Option<Attention<'_>> {
    let ([queries, keys, values, mask, sources @ ..], [scale, 0, 0, precision, parameters @ ..]) =
        (output.src, output.op_params)
    else {
        return None;
    };
    let is_known = sources.iter().all(|source| source.is_null())
        && parameters.iter().all(|parameter| *parameter == 0)
        && [GGML_PREC_DEFAULT, GGML_PREC_F32].contains(&(precision as _));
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
    let Rows { width, heads, count, .. } = attention.queries;
    // SAFETY: `output` is a tensor.
    let is_packed = output.type_ == GGML_TYPE_F32 && unsafe { ggml_is_contiguous(output) };
    let fits = is_packed && output.ne == [width, heads, count, 1].map(|length| length as i64);
    (is_known && fits && count < TOO_WIDE && attention.is_supported()).then_some(attention)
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

#[cfg(test)]
mod tests {
    use llama_cpp_sys_2 as sys;

    use super::*;

    /// Whether ggml's own tensor for attention is taken after `change`, which may also write to the mask.
    fn is_taken(change: impl FnOnce(&mut ggml_tensor, &mut [half::f16])) -> bool {
        let params = sys::ggml_init_params { mem_size: 1 << 20, mem_buffer: std::ptr::null_mut(), no_alloc: false };
        // SAFETY: the context has room for the tensors, and outlives every use of them.
        unsafe {
            let context = sys::ggml_init(params);
            let tensor = |kind, rows| sys::ggml_set_zero(sys::ggml_new_tensor_2d(context, kind, 64, rows));
            let (cache, mask) = (tensor(GGML_TYPE_F16, 64), tensor(GGML_TYPE_F16, 2));
            let output = sys::ggml_flash_attn_ext(context, tensor(GGML_TYPE_F32, 2), cache, cache, mask, 0.1, 0.0, 0.0);
            change(&mut *output, slice::from_raw_parts_mut((*mask).data.cast(), 128));
            let taken = attention_of(&*output).is_some();
            sys::ggml_free(context);
            taken
        }
    }

    #[test]
    fn attention_with_any_unknown_parameter_source_or_bias_is_left_to_ggml() {
        assert!(is_taken(|_, mask| mask[70] = half::f16::NEG_INFINITY));
        assert!((1..16).all(|parameter| !is_taken(|output, _| output.op_params[parameter] = 1)));
        assert!((4..10).all(|source| !is_taken(|output, _| output.src[source] = output.src[0])));
        assert!(!is_taken(|_, mask| mask[70] = half::f16::NEG_ONE));
        assert!(!is_taken(|output, _| output.nb[2] *= 2));
    }
}
