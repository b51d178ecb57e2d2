//! Reads one row, as the next of a learner's history.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::attributes::Subject;
use super::choices::Options;
use super::clock::{LastAnswer, seconds};
use super::names::{Ids, List, Vocabulary, is_joined_numbers, name_order};
use super::schema::{AfterColumn, Schema};
use super::values::Cells;
use super::vectors::Image;
use crate::error::{Error, Result};
use crate::features::Easiness;
use crate::question::{Answer, ConceptId, ItemId, OptionId, Question, TagId};
use crate::row::Row;

/// What reading a row takes from the learner's earlier answers.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub position: u32,
    /// The names that training never saw.
    names: Vocabulary,
    /// The id of the last quiz, and how many came before it.
    quiz: Option<(String, u32)>,
    times: Option<LastAnswer>,
}

impl Progress {
    pub fn advance(&mut self, answered: ReadRow) {
        self.position = self.position.saturating_add(1);
        self.names.extend(answered.new_names);
        (self.quiz, self.times) = (answered.quiz, answered.times);
    }
}

/// The values that a [`Question`] borrows, and what else a model reads of a row.
pub(crate) struct ReadRow {
    position: u32,
    concept: ConceptId,
    members: Vec<ConceptId>,
    item: Option<ItemId>,
    options: Vec<OptionId>,
    key: usize,
    quiz: Option<(String, u32)>,
    times: Option<LastAnswer>,
    tags: Vec<TagId>,
    numbers: Vec<f32>,
    item_easiness: f32,
    concept_easiness: Vec<(ConceptId, f32)>,
    new_names: Vocabulary,
    pub image: Image,
    pub unseen_concept: bool,
    pub unseen_item: bool,
}

impl ReadRow {
    pub fn question(&self) -> Question<'_> {
        Question {
            position: self.position,
            concept: self.concept,
            members: &self.members,
            item: self.item,
            options: &self.options,
            key: self.key,
            quiz: self.quiz.as_ref().map(|&(_, number)| number),
            time: self.times.map(|times| times.shown),
            tags: &self.tags,
            numbers: &self.numbers,
        }
    }

    /// That of what training never saw.
    pub fn easiness(&self) -> Easiness<'_> {
        let (new_item, new_concepts) = (self.item_easiness, &self.concept_easiness);
        Easiness { new_item, new_concepts, ..Easiness::default() }
    }
}

/// The values that an [`Answer`] borrows.
pub(crate) struct Outcome {
    correct: bool,
    pick: Option<usize>,
    feedback: bool,
    after: Vec<f32>,
}

impl Outcome {
    pub fn answer(&self) -> Answer<'_> {
        let &Self { correct, pick, feedback, ref after } = self;
        Answer { correct, pick, feedback, after }
    }
}

pub(crate) struct Reader<'a>(pub &'a Schema);

impl Reader<'_> {
    pub fn question(&self, row: &Row, progress: &Progress) -> Result<ReadRow> {
        let row = Cells(row);
        self.read(row, &self.subject(row)?, None, progress)
    }

    pub fn answer(&self, row: &Row, progress: &Progress) -> Result<(ReadRow, Outcome)> {
        let row = Cells(row);
        let subject = self.subject(row)?;
        // A question may be about a concept alone, but an answer stays in the state.
        if self.0.has_items {
            row.nullable("item")?;
        }
        let outcome = self.outcome(row, &subject)?;
        Ok((self.read(row, &subject, Some(&outcome.after), progress)?, outcome))
    }

    fn subject<'a>(&'a self, row: Cells<'a>) -> Result<Subject<'a>> {
        let item =
            row.present("item").filter(|_| self.0.has_items).map(|it| it.name()).transpose()?;
        let listed = item.as_ref().and_then(|item| self.0.concepts.q_matrix.get(&**item));
        let mut members = match (listed, row.present("concept"), &self.0.concepts.fallback) {
            (Some(listed), ..) => listed.iter().map(Cow::from).collect(),
            (None, None, Some(fallback)) => vec![fallback.into()],
            _ => row.required("concept")?.names(&self.0.concepts.separator)?,
        };
        if let ([joined], true) = (&members[..], self.0.concepts.joins_numbers)
            && is_joined_numbers(joined)
        {
            members = joined.split('_').map(|part| part.to_owned().into()).collect();
        }
        members.sort_by(|left, right| name_order(left.as_bytes(), right.as_bytes()));
        members.dedup();
        let concept = match &members[..] {
            [first, ..] if first.is_empty() => None,
            [] => None,
            [only] => Some(only.clone()),
            several => Some(several.join("|").into()),
        };
        let concept = concept.ok_or_else(|| Error::in_column("concept", "a name is empty"))?;
        Ok(Subject { item, concept, members })
    }

    fn outcome(&self, row: Cells, subject: &Subject) -> Result<Outcome> {
        let has_pick = || ["answer", "label"].iter().any(|column| row.cell(column).is_some());
        let is_derived = |are_read: bool| are_read || (row.cell("correct").is_none() && has_pick());
        let (correct, pick) = match self.0.choices.as_ref().filter(|it| is_derived(it.are_read)) {
            Some(choices) => {
                let options = choices.read(row, &subject.concept)?;
                let pick = options.pick(row)?;
                (pick == options.key, Some(pick))
            }
            None => (row.required("correct")?.flag()?, None),
        };
        let after = self.0.after.iter().map(|column| match column {
            AfterColumn::Duration(name)
                if row.cell(name).is_none() && row.cell("duration").is_some() =>
            {
                row.nullable("duration")?.input()
            }
            AfterColumn::Plain(name) | AfterColumn::Duration(name) => row.nullable(name)?.input(),
            AfterColumn::Elapsed(_) => {
                Ok((seconds(row, "answered")? - seconds(row, "time")?) as f32)
            }
        });
        let feedback = !self.0.has_feedback || row.required("feedback")?.flag()?;
        Ok(Outcome { correct, pick, feedback, after: after.collect::<Result<_>>()? })
    }

    /// `after` has the values of those columns, if the row is an answer.
    fn read(
        &self,
        row: Cells,
        subject: &Subject,
        after: Option<&[f32]>,
        progress: &Progress,
    ) -> Result<ReadRow> {
        let mut ids = Ids {
            trained: &self.0.vocabulary,
            answered: &progress.names,
            new: Vocabulary::default(),
        };
        let mut concept_easiness = Vec::new();
        let mut concept_id = |ids: &mut Ids, name: &str| {
            let id = ConceptId(ids.of(List::Concepts, name));
            if !ids.is_trained(List::Concepts, id.0) {
                concept_easiness.push((id, self.0.easiness.of_concept(name)));
            }
            id
        };
        let concept = concept_id(&mut ids, &subject.concept);
        let members = match &subject.members[..] {
            names @ [_, _, ..] if self.0.concepts.are_shared => {
                names.iter().map(|name| concept_id(&mut ids, name)).collect()
            }
            _ => vec![concept],
        };
        let (mut options, mut key) = (Vec::new(), 0);
        if let Some(choices) = self.0.read_choices() {
            let Options { names, key: index } = choices.read(row, &subject.concept)?;
            // "B" means something else in each question.
            let owner = subject.item.as_ref().unwrap_or(&subject.concept);
            options.extend(names.iter().map(|name| match choices.are_concepts {
                true => OptionId(concept_id(&mut ids, name).0),
                false => OptionId(ids.of(List::Options, &format!("{owner}: {name}"))),
            }));
            key = index;
        }
        let item = subject.item.as_ref().map(|name| ids.of(List::Items, name));
        let is_item_trained = item.is_some_and(|id| ids.is_trained(List::Items, id));
        let new_item = subject.item.as_ref().filter(|_| !is_item_trained);
        let tags = self.0.tags.iter().map(|it| Ok(TagId(ids.of_tag(&it.tag(row, subject)?))));
        let tags = tags.collect::<Result<_>>()?;
        let clock = self.0.clock.as_ref();
        Ok(ReadRow {
            position: progress.position,
            unseen_concept: members.iter().any(|it| !ids.is_trained(List::Concepts, it.0)),
            unseen_item: self.0.has_items && !is_item_trained,
            concept,
            members,
            item: item.map(ItemId),
            options,
            key,
            quiz: self.0.has_quiz.then(|| quiz(row, progress)).transpose()?,
            times: clock.map(|clock| clock.read(row, after, progress.times)).transpose()?,
            tags,
            numbers: self
                .0
                .numbers
                .iter()
                .map(|it| it.number(row, subject))
                .collect::<Result<_>>()?,
            item_easiness: new_item.map_or(Ok(0.0), |name| self.0.easiness.of_item(row, name))?,
            concept_easiness,
            image: Image::read(row, self.0.image)?,
            new_names: ids.new,
        })
    }
}

/// The id of the row's quiz, and how many quizzes the learner began before it.
fn quiz(row: Cells, progress: &Progress) -> Result<(String, u32)> {
    let cell = row.nullable("quiz")?;
    let id = if cell.is_missing() { String::new() } else { cell.name()?.into() };
    let last = progress.quiz.as_ref();
    let number = last.map_or(0, |(last, number)| number.saturating_add((*last != id).into()));
    Ok((id, number))
}
