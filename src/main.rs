fn main() -> std::process::ExitCode {
    cb::main()
}
