//! The `aitest` program.

fn main() -> std::process::ExitCode {
    aitest::__private::main(std::env::args_os().skip(1)).into()
}
