//! A safe handle on ggml's GGUF reader and writer. ggml aborts on a key read as the wrong type,
//! so each getter checks the type first.
#![expect(unsafe_code, reason = "llama-cpp-2 wraps neither arrays, tensors nor writing")]

use std::{
    ffi::{CStr, CString, c_char},
    path::Path,
    ptr::{self, NonNull},
};

use anyhow::{Context, Result, ensure};
use llama_cpp_sys_2 as sys;

use super::ffi;

/// The metadata and tensor table of one GGUF file, without the weights.
pub struct Gguf(NonNull<sys::gguf_context>);

pub struct TensorInfo {
    pub name: String,
    pub bytes: u64,
    /// Where its data ends in the file.
    pub end: u64,
}

pub enum GgufValue<'a> {
    Bool(bool),
    U32(u32),
    F32(f32),
    Text(&'a str),
    Texts(&'a [String]),
    I32s(&'a [i32]),
}

/// The unquantised types that a checkpoint can hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Float {
    F32,
    F16,
    Bf16,
}

impl Gguf {
    /// Each tensor's data, and the first of them, starts at a multiple of this.
    pub const ALIGNMENT: usize = 32;

    pub fn read(path: &Path) -> Result<Self> {
        let name = ffi::c_path(path)?;
        let params = sys::gguf_init_params { no_alloc: true, ctx: ptr::null_mut() };
        ffi::attempt("its header is corrupt or cut short", || {
            // SAFETY: the path is a C string, and a null `ctx` asks for no tensor data.
            NonNull::new(unsafe { sys::gguf_init_from_file(name.as_ptr(), params) }).map(Self).ok_or("no cause given")
        })
    }

    pub fn empty() -> Self {
        // SAFETY: no preconditions.
        Self(NonNull::new(unsafe { sys::gguf_init_empty() }).expect("ggml allocates a context"))
    }

    /// A key's index, with its element type and count. A scalar counts as one element.
    fn find(&self, key: &str) -> Option<(i64, sys::gguf_type, Option<usize>)> {
        let (context, key) = (self.0.as_ptr(), CString::new(key).ok()?);
        // SAFETY: the index is checked before use, and array calls are made only on arrays.
        unsafe {
            let index = Some(sys::gguf_find_key(context, key.as_ptr())).filter(|index| *index >= 0)?;
            Some(match sys::gguf_get_kv_type(context, index) {
                sys::GGUF_TYPE_ARRAY => {
                    (index, sys::gguf_get_arr_type(context, index), Some(sys::gguf_get_arr_n(context, index)))
                }
                scalar => (index, scalar, None),
            })
        }
    }

    /// An integer, or the largest of an array with one per layer.
    pub fn integer(&self, key: &str) -> Option<u64> {
        self.integers(key).into_iter().max()
    }

    /// An array of integers or booleans, or a single one. Empty if the key is absent or of another type.
    pub fn integers(&self, key: &str) -> Vec<u64> {
        let Some((index, kind, count)) = self.find(key) else { return Vec::new() };
        let width = match kind {
            sys::GGUF_TYPE_BOOL => 1,
            sys::GGUF_TYPE_UINT16 => 2,
            sys::GGUF_TYPE_UINT32 | sys::GGUF_TYPE_INT32 => 4,
            sys::GGUF_TYPE_UINT64 => 8,
            _ => return Vec::new(),
        };
        // SAFETY: the value is `count` integers of this width, or one, and is not empty.
        let bytes = unsafe {
            let data = match count {
                Some(0) => return Vec::new(),
                Some(_) => sys::gguf_get_arr_data(self.0.as_ptr(), index),
                None => sys::gguf_get_val_data(self.0.as_ptr(), index),
            };
            std::slice::from_raw_parts(data.cast::<u8>(), width * count.unwrap_or(1))
        };
        bytes
            .chunks(width)
            .map(|little_endian| little_endian.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
            .collect()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        let (index, sys::GGUF_TYPE_STRING, None) = self.find(key)? else { return None };
        // SAFETY: the key is a string, which lives as long as `self`.
        Some(unsafe { CStr::from_ptr(sys::gguf_get_val_str(self.0.as_ptr(), index)) }.to_string_lossy().into_owned())
    }

    /// An array of strings, each up to its first NUL.
    pub fn texts(&self, key: &str) -> Vec<&[u8]> {
        let Some((index, sys::GGUF_TYPE_STRING, Some(count))) = self.find(key) else { return Vec::new() };
        // SAFETY: the key is an array of `count` strings, which live as long as `self`.
        (0..count)
            .map(|item| unsafe { CStr::from_ptr(sys::gguf_get_arr_str(self.0.as_ptr(), index, item)) }.to_bytes())
            .collect()
    }

    pub fn tensors(&self) -> Vec<TensorInfo> {
        let context = self.0.as_ptr();
        // SAFETY: every index is below the count, and names are copied at once.
        unsafe {
            let data = sys::gguf_get_data_offset(context) as u64;
            let tensor = |index| {
                let bytes = sys::gguf_get_tensor_size(context, index) as u64;
                let name = CStr::from_ptr(sys::gguf_get_tensor_name(context, index)).to_string_lossy().into_owned();
                let start = data.saturating_add(sys::gguf_get_tensor_offset(context, index) as u64);
                TensorInfo { name, bytes, end: start.saturating_add(bytes) }
            };
            (0..sys::gguf_get_n_tensors(context)).map(tensor).collect()
        }
    }

    pub fn set(&mut self, key: &str, value: GgufValue<'_>) -> Result<()> {
        let (context, name) = (self.0.as_ptr(), CString::new(key)?);
        let key = name.as_ptr();
        // SAFETY: ggml copies the key and the value, which live until each call returns.
        unsafe {
            match value {
                GgufValue::Bool(value) => sys::gguf_set_val_bool(context, key, value),
                GgufValue::U32(value) => sys::gguf_set_val_u32(context, key, value),
                GgufValue::F32(value) => sys::gguf_set_val_f32(context, key, value),
                GgufValue::Text(text) => sys::gguf_set_val_str(context, key, CString::new(text)?.as_ptr()),
                GgufValue::I32s(items) => {
                    sys::gguf_set_arr_data(context, key, sys::GGUF_TYPE_INT32, items.as_ptr().cast(), items.len())
                }
                GgufValue::Texts(texts) => {
                    let owned = texts.iter().map(|text| CString::new(text.as_str())).collect::<Result<Vec<_>, _>>()?;
                    let mut pointers: Vec<*const c_char> = owned.iter().map(|text| text.as_ptr()).collect();
                    sys::gguf_set_arr_str(context, key, pointers.as_mut_ptr(), pointers.len());
                }
            }
        }
        Ok(())
    }

    /// Lists a vector, a row-major matrix or a stack of them. The caller writes the data after [`Self::header_bytes`], in this order.
    pub fn add_tensor(&mut self, name: &str, shape: &[usize], float: Float) -> Result<()> {
        ensure!((1..=3).contains(&shape.len()) && !shape.contains(&0), "tensor {name} has the shape {shape:?}");
        let dimensions = shape.iter().rev().map(|&size| i64::try_from(size)).collect::<Result<Vec<_>, _>>()?;
        let kind = match float {
            Float::F32 => sys::GGML_TYPE_F32,
            Float::F16 => sys::GGML_TYPE_F16,
            Float::Bf16 => sys::GGML_TYPE_BF16,
        };
        let c_name = CString::new(name)?;
        // SAFETY: the name is new, the scratch context has room for one tensor without data,
        // and `gguf_add_tensor` copies the description before that context is freed.
        unsafe {
            ensure!(sys::gguf_find_tensor(self.0.as_ptr(), c_name.as_ptr()) < 0, "tensor {name} appears twice");
            let params = sys::ggml_init_params {
                mem_size: sys::ggml_tensor_overhead(),
                mem_buffer: ptr::null_mut(),
                no_alloc: true,
            };
            let scratch = NonNull::new(sys::ggml_init(params)).context("ggml is out of memory")?.as_ptr();
            let tensor = sys::ggml_new_tensor(scratch, kind, dimensions.len() as i32, dimensions.as_ptr());
            sys::gguf_add_tensor(self.0.as_ptr(), sys::ggml_set_name(tensor, c_name.as_ptr()));
            sys::ggml_free(scratch);
        }
        Ok(())
    }

    /// Everything in the file before the tensor data, padding included.
    pub fn header_bytes(&self) -> Vec<u8> {
        // SAFETY: the buffer has the size that ggml asks for.
        unsafe {
            let mut bytes = vec![0; sys::gguf_get_meta_size(self.0.as_ptr())];
            sys::gguf_get_meta_data(self.0.as_ptr(), bytes.as_mut_ptr().cast());
            bytes
        }
    }
}

impl Drop for Gguf {
    fn drop(&mut self) {
        // SAFETY: the context is ours alone, and nothing borrowed from it outlives `self`.
        unsafe { sys::gguf_free(self.0.as_ptr()) }
    }
}
