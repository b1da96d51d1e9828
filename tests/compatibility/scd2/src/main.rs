//! Mergeline's command line, with `scd2` linked in.

use mergeline_scd2 as _;

fn main() -> std::process::ExitCode {
    mergeline::main()
}
