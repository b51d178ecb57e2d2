//! `bindgen MODULE.wasm DIR` writes the module's JavaScript and types, for `build.sh`. It saves users
//! from installing the one version of the program wasm-bindgen that fits.

use std::env;

use anyhow::{Context, Result};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let argument = |index| env::args().nth(index).context("usage: bindgen MODULE.wasm DIR");
    let mut bindgen = Bindgen::new();
    bindgen.input_path(argument(1)?).out_name("runtime").web(true)?.typescript(true);
    bindgen.omit_default_module_path(false).remove_name_section(true).generate(argument(2)?)
}
