//! The `mergeline` binary.

fn main() -> std::process::ExitCode {
    mergeline::main()
}
