use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_council");

/// A plan that spares a test the Lead's.
pub const PLAN: &str = r#"{"routes": ["healthcare", "legal", "finance"], "sub_questions": {
    "healthcare": "Is an MRI scan safe?", "legal": "What is a lease?", "finance": "What is depreciation?"}}"#;

/// A user with an empty home.
pub struct User {
    pub home: TempDir,
    pub env: Vec<(&'static str, String)>,
    _cores: Option<MutexGuard<'static, ()>>,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Where the `tiny` cabinet is prepared, once for all tests.
static TINY: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tiny-home");
    let fetched =
        Command::new(BINARY).args(["fetch-models", "--cabinet", "tiny"]).env("COUNCIL_HOME", &home).output().unwrap();
    assert!(fetched.status.success(), "{}", String::from_utf8_lossy(&fetched.stderr));
    home.join("models")
});

impl User {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let hub = home.path().join("hub").display().to_string();
        Self { home, env: vec![("HF_HUB_CACHE", hub), ("HF_HUB_OFFLINE", "1".into())], _cores: None }
    }

    /// One who has fetched `tiny` and made it the default. Such users take turns, since each model uses every core.
    pub fn with_tiny() -> Self {
        static CORES: Mutex<()> = Mutex::new(());
        let user = Self { _cores: Some(CORES.lock().unwrap_or_else(PoisonError::into_inner)), ..Self::new() };
        fs::create_dir(user.path("models")).unwrap();
        for file in fs::read_dir(&*TINY).unwrap().flatten() {
            std::os::unix::fs::symlink(file.path(), user.path("models").join(file.file_name())).unwrap();
        }
        user.configure("");
        user.write("plan.json", PLAN);
        user.write("direct.json", r#"{"routes": [], "sub_questions": {}}"#);
        user
    }

    /// Draft widths follow timings and change rounding, so a test that compares text between runs does without them.
    pub fn repeatable(mut self) -> Self {
        self.env.push(("COUNCIL_WITHOUT", "speculation".into()));
        self
    }

    /// A prepared model of `tiny`, by its size, such as `135M`.
    pub fn gguf(size: &str) -> PathBuf {
        let mut files = fs::read_dir(&*TINY).unwrap().flatten().map(|file| file.path());
        files
            .find(|file| file.to_str().unwrap().contains(&format!("-{size}-")) && file.extension().unwrap() == "gguf")
            .unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn configure(&self, toml: &str) {
        self.write("models.toml", format!("default_cabinet = 'tiny'\n{toml}"));
    }

    /// `args` are split at spaces, except a last one after ` -- `.
    pub fn command(&self, args: &str) -> Command {
        self.wrapped(&[], args)
    }

    /// The same, under another program.
    pub fn wrapped(&self, wrapper: &[&str], args: &str) -> Command {
        let (words, last) = args.split_once(" -- ").map_or((args, None), |(words, last)| (words, Some(last)));
        let mut line = wrapper.iter().copied().chain([BINARY]).chain(words.split_whitespace()).chain(last);
        let mut command = Command::new(line.next().unwrap());
        command.args(line).current_dir(self.home.path()).env_remove("HF_TOKEN");
        for name in ["COUNCIL_HOME", "TMPDIR", "HF_HOME"] {
            command.env(name, self.home.path());
        }
        command.env("COUNCIL_AGENT_PAUSE_SECONDS", "0").envs(self.env.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &str) -> Outcome {
        self.pipe(b"", args)
    }

    pub fn pipe(&self, stdin: &[u8], args: &str) -> Outcome {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        // The product may refuse its input before reading all of it.
        let _ = child.stdin.take().unwrap().write_all(stdin);
        finish(child)
    }

    pub fn records(&self) -> Vec<Value> {
        let files = fs::read_dir(self.path("runs")).into_iter().flatten().flatten().map(|file| file.path());
        files
            .filter(|file| file.extension().unwrap() == "json")
            .map(|file| serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
            .collect()
    }
}

pub fn finish(child: Child) -> Outcome {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stderr.contains("panicked"), "{stderr}");
    Outcome { code: output.status.code().unwrap_or_else(|| panic!("killed by a signal: {stderr}")), stdout, stderr }
}

/// Reads a child's stderr up to the line that holds `text`.
pub fn wait_for(child: &mut Child, text: &str) {
    let mut lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(text)), "it never said {text:?}");
}

pub fn signal(child: &Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {}", child.id())]).status().unwrap().success());
}

impl Outcome {
    /// Checks the exit code, and that stdout or stderr holds each of `texts`.
    #[track_caller]
    pub fn expect(self, code: i32, texts: &[&str]) -> Self {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{all}");
        for text in texts {
            assert!(all.contains(text), "no {text:?} in:\n{all}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.stdout.lines().count(), 1, "{}\n{}", self.stdout, self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// One string field of each item of a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
