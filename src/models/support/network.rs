//! Connects a fit to the training loop that all networks share.

use crate::models::api::Fit;
use crate::nn::Trainer;

pub fn trainer<'a>(fit: &Fit<'a>) -> Trainer<'a> {
    let &Fit { settings, seed, folder, resumable, monitor, .. } = fit;
    Trainer { settings, seed, folder, keep_state: resumable, monitor }
}
