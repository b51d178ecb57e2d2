//! One hidden layer over the concept's embedding and the features.

use serde::{Deserialize, Serialize};

use super::online::{Forecast, Input, OnlineModel};
use crate::features::sigmoid;
use crate::layers::{Linear, Matrix, Readout, add_scaled, embedding_row, map, relu, softmax};
use crate::scaling::Scaling;

#[derive(Serialize, Deserialize)]
pub struct Mlp {
    pub scaling: Scaling,
    /// The number of concepts in training.
    pub known: usize,
    pub concepts: Matrix,
    pub hidden: Linear,
    pub correct: Linear,
    /// `None` on binary data.
    pub options: Option<Readout>,
}

impl OnlineModel for Mlp {
    type State = ();

    fn start(&self) {}

    fn predict(&self, (): &(), Input { question, features, .. }: &Input) -> Forecast {
        let (mut inputs, share) = (self.concepts.zeros(), 1.0 / question.members.len() as f32);
        for member in question.members {
            add_scaled(&mut inputs, share, self.concepts.row(embedding_row(member.0, self.known)));
        }
        inputs.extend(self.scaling.apply(features.to_vec()));
        let hidden = map(self.hidden.forward(&inputs), relu);
        let correct = self.correct.scalar(&hidden);
        let Some(readout) = &self.options else { return Forecast::binary(sigmoid(correct)) };
        let scores = question.options.iter().enumerate().map(|(index, option)| {
            readout.forward(&hidden, option.0) + if index == question.key { correct } else { 0.0 }
        });
        Forecast::choice(question, softmax(scores.collect()).0)
    }
}
