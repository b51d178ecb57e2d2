//! Links a stub in place of each native function, so that a library is loaded only if it is called.
//!
//! tch declares its functions as `extern`, and Linux has no linker flag that delays their library.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::run;

pub fn link(bindings: &Path, xgboost: &Path, out: &Path) -> Result<()> {
    let mut source = String::from(include_str!("stubs.s"));
    let libraries = [(bindings, &["at", "cb_", "get_and_reset"][..]), (xgboost, &["XG"])];
    for (is_xgboost, (library, prefixes)) in libraries.into_iter().enumerate() {
        let symbols = run(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(library))?;
        let functions = symbols.lines().filter_map(|line| Some(line.split_once(" T ")?.1));
        for name in functions.filter(|name| prefixes.iter().any(|it| name.starts_with(it))) {
            source += &format!("stub {name}, {is_xgboost}\n");
        }
    }
    let file = out.join("stubs.s");
    fs::write(&file, source)?;
    // torch-sys, which calls them, follows us on the linker's command line.
    Ok(cc::Build::new().file(file).link_lib_modifier("+whole-archive").try_compile("stubs")?)
}
