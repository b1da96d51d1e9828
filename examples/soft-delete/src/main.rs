//! Mergeline's command line, with `soft-delete` linked in.

use mergeline_soft_delete as _;

fn main() -> std::process::ExitCode {
    mergeline::main()
}
