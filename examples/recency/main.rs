//! All of `cb`, with one more kind of model.

fn main() -> std::process::ExitCode {
    cb::main_with([cb::Kind::of::<cb_recency::Recency>()])
}
