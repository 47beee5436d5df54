fn main() -> std::process::ExitCode {
    council::cli::main()
}
