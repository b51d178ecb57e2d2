#[global_allocator]
static ALLOCATOR: cb::CountingAllocator = cb::CountingAllocator;

fn main() -> std::process::ExitCode {
    cb::main()
}
