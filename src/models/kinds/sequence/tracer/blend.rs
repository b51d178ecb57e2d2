//! Fits the models beside `tracer`'s network, and gives each its share of the logit.

use std::iter::zip;

use anyhow::Result;
use cb_runtime::features::logit;
use cb_runtime::kinds::tracer::Blend;

use super::components::{Components, PLENTY_OF_ROWS, TracerComponent};
use super::{simple, trees};
use crate::models::api::Fit;
use crate::models::support::tabular::FeatureSpec;
use crate::rng;

/// More validation rows would hardly change the shares.
const MAX_ROWS: usize = 100_000;
/// The finest share is one over this.
const ROUNDS: usize = 16;

/// `network` has the network's logit of a correct answer for each validation row.
pub fn fit(
    fit: &Fit,
    components: &Components,
    spec: &FeatureSpec,
    network: Vec<f32>,
) -> Result<()> {
    let (has_trees, mut members) = (components.has(TracerComponent::Trees), vec![network]);
    if has_trees {
        members.push(trees::fit(fit, spec)?.into_iter().map(logit).collect());
    }
    let first_simple = members.len();
    let has_simple = components.has_simple_models() && fit.train().split.rows() <= PLENTY_OF_ROWS;
    let simple = has_simple.then(|| simple::train(fit, spec)).transpose()?;
    if let Some(simple) = &simple {
        let logits = simple::logits(simple, spec, fit.val())?;
        members.extend((0..4).map(|model| logits.iter().map(|row| row[model]).collect()));
    }

    let rows = rng::sample(fit.sample(fit.val()), MAX_ROWS, &mut rng::stream("rows", fit.seed));
    let margins = |logits: &Vec<f32>| {
        let sign = |row| if fit.val().split.answer(row).correct { 1.0 } else { -1.0 };
        rows.iter().map(|&row| sign(row) * logits[row]).collect()
    };
    let shares = select(&Vec::from_iter(members.iter().map(margins)));
    let (main, of_simple) = shares.split_at(first_simple);
    let choices = &mut fit.record.borrow_mut().choices;
    if has_trees {
        let chosen = if main[1] > 0.0 { main[1] / (main[0] + main[1]) } else { 0.0 };
        let weight = *choices.blend.insert(fit.fixed.blend.unwrap_or(chosen));
        fit.monitor.log(format!("the trees have weight {weight}"));
        trees::save_blend(Blend { weight }, fit.folder)?;
    }
    let Some(mut simple) = simple else { return Ok(()) };
    let chosen = of_simple.try_into()?;
    simple.weights = *choices.simple.insert(fit.fixed.simple.unwrap_or(chosen));
    fit.monitor.log(format!("elo, irt, best_lr and logistic have weights {:?}", simple.weights));
    simple::save(&simple, fit.folder)
}

/// Each member's share, by ensemble selection (Caruana et al., 2004): the member that most lowers
/// the log loss of the mean is added again and again. A margin is a logit of the answer given.
fn select(margins: &[Vec<f32>]) -> Vec<f32> {
    let (mut sum, mut counts) = (vec![0.0; margins[0].len()], vec![0.0; margins.len()]);
    let (mut lowest, mut shares) = (f64::INFINITY, Vec::new());
    for size in (1..=ROUNDS).map(|round| round as f32) {
        let loss_with = |member: &Vec<f32>| {
            let loss =
                |(sum, own): (&f32, &f32)| (1.0 + (-(sum + own) / size).min(80.0).exp()).ln();
            zip(&sum, member).map(loss).map(f64::from).sum::<f64>()
        };
        let losses = margins.iter().map(loss_with).enumerate();
        let (member, loss) = losses.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a network");
        zip(&mut sum, &margins[member]).for_each(|(sum, own)| *sum += own);
        counts[member] += 1.0;
        if shares.is_empty() || loss < lowest {
            (lowest, shares) = (loss, counts.iter().map(|count| count / size).collect());
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_that_err_on_different_rows_share_the_weight_and_a_bad_one_gets_none() {
        let shares = select(&[vec![2.0, -1.0], vec![-1.0, 2.0], vec![-1.0, -1.0]]);
        assert_eq!(shares, [0.5, 0.5, 0.0]);
        assert_eq!(select(&[vec![0.5, 0.5], vec![1.0, 1.0]]), [0.0, 1.0]);
    }
}
