//! Gives a saved `tracer` to the runtime.

use anyhow::Result;
use cb_runtime::kinds::ensemble::Ensemble;
use cb_runtime::kinds::tracer::{DistractorHead, KeyedStates, Tracer};
use cb_runtime::kinds::{Exported, OnlineModel};

use super::components::Components;
use super::components::TracerComponent::{Memory, States, Trees};
use super::inputs::{TracerEncoders, option_ranges};
use super::simple;
use super::trees::BlendedTrees;
use crate::models::api::Saved;
use crate::models::support::weights::Weights;

pub fn export(components: Components, history: usize, saved: &Saved) -> Result<Exported> {
    let encoders = TracerEncoders::open(components, saved.folder)?;
    let TracerEncoders { components, spec, metadata, items, .. } = &encoders;
    let (weights, has_items) = (Weights::open(saved.folder)?, saved.sizes()?.items > 0);
    let embedded_items = || weights.embedding("items").map(|table| (items.to_vec(), table));
    let states = || weights.linear("states").map(|updates| KeyedStates { updates, has_items });
    let trees = || BlendedTrees::open(saved, spec)?.export();
    let distractors = || {
        anyhow::Ok(DistractorHead {
            mask: encoders.option_mask(),
            ranges: option_ranges(saved.folder)?,
            features: weights.linear("evidence")?,
            context: weights.linear("context")?,
            output: weights.linear("output")?,
            skip: weights.linear("direct_evidence")?,
            options: weights.readout("options")?,
            pooled: weights.linear("pooled")?,
        })
    };
    let tracer = Tracer {
        history,
        scaling: spec.scaling.clone(),
        features: weights.linear("features")?,
        lineages: metadata.lineages.clone(),
        taxa: weights.embedding("taxa")?,
        items: (!items.is_empty()).then(embedded_items).transpose()?,
        lstm: components.has(Memory).then(|| weights.lstm("memory")).transpose()?,
        states: components.has(States).then(states).transpose()?,
        hidden: weights.linear("hidden")?,
        correct: weights.readout("right")?,
        skip: weights.linear("direct")?,
        distractors: spec.is_multiple_choice().then(distractors).transpose()?,
        trees: components.has(Trees).then(trees).transpose()?,
    };
    Ok(match simple::open(saved.folder)? {
        Some(simple) => Ensemble { tracer, simple }.export(),
        None => tracer.export(),
    })
}
