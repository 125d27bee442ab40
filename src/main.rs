use std::process::ExitCode;

fn main() -> ExitCode {
    git_speckit::process::interrupt::allow();
    ExitCode::from(git_speckit::cli::main() as u8)
}
