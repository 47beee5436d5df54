//! Stamps the binary with what it was built from, for `doctor`, run records and cache keys.

use std::{env, fs, path::Path, process::Command};

/// The llama.cpp and ggml whose private functions our kernels replace. With any other, as under `[patch]`, they are
/// left out.
const HOOKED_VERSIONS: [&str; 2] = ["0.6.0-dev", "0.26.0"];

fn main() {
    stamp("COMMIT", &commit());
    let [llama_cpp, ggml] =
        [("../pkgconfig/llama.pc", "Version: "), ("ggml/ggml-config.cmake", "set(GGML_VERSION ")].map(version);
    stamp("LLAMA_CPP", &llama_cpp);
    stamp("TARGET", &env::var("TARGET").unwrap_or_default());
    stamp("CPU_FEATURES", &env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default());
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // See `__wrap_posix_memalign` in src/engine/llama/ffi.rs.
        println!("cargo:rustc-link-arg-bins=-Wl,--wrap=posix_memalign");
        if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64")
            && [&llama_cpp, &ggml] == HOOKED_VERSIONS
        {
            // See src/engine/llama/kernels.
            println!("cargo:rustc-cfg=own_kernels");
            println!("cargo:rustc-link-arg=-Wl,--wrap=llamafile_sgemm,--wrap=ggml_compute_forward_flash_attn_ext");
        }
    }
    println!("cargo:rustc-check-cfg=cfg(own_kernels)");
    // The folders are embedded whole, and cargo does not notice a new file in them by itself.
    for watched in ["build.rs", "prompts", "cases", "templates"] {
        println!("cargo:rerun-if-changed={watched}");
    }
}

fn stamp(name: &str, value: &str) {
    println!("cargo:rustc-env=COUNCIL_BUILD_{name}={value}");
}

fn git(args: &[&str]) -> Option<String> {
    let output = Command::new("git").args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn commit() -> String {
    // A packaged crate may be unpacked inside somebody else's repository.
    if !Path::new(".git").exists() {
        return "unknown".into();
    }
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists()) {
        println!("cargo:rerun-if-changed={log}");
    }
    git(&["rev-parse", "--short=12", "HEAD"]).unwrap_or_else(|| "unknown".into())
}

/// What follows `label` in a file that llama.cpp's own build installs.
fn version((file, label): (&str, &str)) -> String {
    let read = || {
        let text = fs::read_to_string(Path::new(&env::var("DEP_LLAMA_GGML_CMAKE_DIR").ok()?).join(file)).ok()?;
        Some(text.lines().find_map(|line| line.strip_prefix(label))?.trim_matches(['"', ')']).to_owned())
    };
    read().unwrap_or_else(|| "unknown".into())
}
