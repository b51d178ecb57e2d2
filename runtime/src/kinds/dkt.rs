//! An LSTM over concepts and answers, with an output for each concept.

use serde::{Deserialize, Serialize};

use super::online::{Forecast, Input, OnlineModel};
use crate::features::sigmoid;
use crate::layers::{Lstm, LstmState, Matrix, Readout, add_scaled, embedding_row};
use crate::question::Answer;
use crate::windows::Windows;

#[derive(Serialize, Deserialize)]
pub struct Dkt {
    /// The window length.
    pub history: usize,
    /// The embeddings of each concept's right and wrong answer, after a row for unknown concepts.
    pub pairs: Matrix,
    /// Those of a wrong and a right answer, after an unused row.
    pub answers: Matrix,
    pub lstm: Lstm,
    pub readout: Readout,
}

impl OnlineModel for Dkt {
    type State = Windows<LstmState>;

    fn start(&self) -> Self::State {
        Windows::new(self.lstm.start())
    }

    fn predict(&self, windows: &Self::State, input: &Input) -> Forecast {
        let logit = self.readout.forward_mean(&windows.current.hidden, input.question.members);
        Forecast::binary(sigmoid(logit))
    }

    fn observe(&self, windows: &mut Self::State, Input { question, .. }: &Input, answer: Answer) {
        let correct = usize::from(answer.correct);
        let mut embedding = self.answers.row(1 + correct).to_vec();
        for member in question.members {
            let row = (2 * embedding_row(member.0, self.readout.known())).saturating_sub(correct);
            add_scaled(&mut embedding, 1.0 / question.members.len() as f32, self.pairs.row(row));
        }
        let projected = self.lstm.input.forward(&embedding);
        windows.observe(self.history, || self.lstm.start(), |it| self.lstm.step(it, &projected));
    }
}
