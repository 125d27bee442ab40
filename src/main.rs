use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(git_speckit::cli::main() as u8)
}
