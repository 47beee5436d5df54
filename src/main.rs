fn main() -> std::process::ExitCode {
    council::internal::main()
}
