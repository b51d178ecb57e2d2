//! `cb serve`

use std::fs::File;
use std::io::Read;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cb_runtime::{Model, Stored};

use crate::error::{bad_input, require};
use crate::messages::{self, print};
use crate::pipeline::Exit;
use crate::server;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb serve --model tracer.cbm --port 8080")]
pub struct Args {
    /// The file that `cb export` wrote.
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// The port to listen on; 0 takes any free one.
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// The address to listen on. The server has no passwords and no TLS.
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let Self { model: file, port, host } = self;
        require!(
            !file.is_dir(),
            "--model {} is a folder; `cb export` turns a saved model into the file to serve",
            file.display()
        );
        let model = open(&file).map_err(|error| bad_input!("{}: {error}", file.display()))?;
        let listener = TcpListener::bind((host.as_str(), port))
            .map_err(|error| bad_input!("cannot listen on {host}, port {port}: {error}"))?;
        let (address, is_simulated) = (listener.local_addr()?, model.is_simulated());
        server::serve(model, listener, || {
            print(format!("http://{address}"))?;
            if is_simulated {
                messages::log("The model was trained on simulated data.");
            }
            Ok(())
        })?;
        Ok(Exit::Done)
    }
}

fn open(path: &Path) -> Result<Model> {
    let (file, limit) = (File::open(path)?, Stored::Model.max_bytes() as u64);
    require!(file.metadata()?.len() <= limit, "{}", cb_runtime::Error::TooLarge(Stored::Model));
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(Model::from_bytes(&bytes)?)
}
