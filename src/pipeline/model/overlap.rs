//! What a saved model has seen of an experiment's test rows.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::data::{Leak, LeakAction, LeakKind, SplitName, Splitting};
use crate::dataset::{Entity, Split, Vocabulary};
use crate::models::TRAINING_DIR;
use crate::models::saved::{ModelFolder, Roster};
use crate::pipeline::data::Dataset;

/// A leak, if the model was trained on some of the test rows, or on what `splitting` holds out.
pub fn overlap(
    model: &ModelFolder,
    dataset: &Dataset,
    splitting: Splitting,
) -> Result<Option<Leak>> {
    let folder = dataset.split(SplitName::Test);
    let (test, names) = (Split::open(&folder)?, Vocabulary::open(&folder)?);
    let leak = |rows, message| {
        let (kind, action) = (LeakKind::SplitsOverlap, LeakAction::Kept);
        Some(Leak { kind, column: None, rows, action, message })
    };
    let (learners, rows) = Roster::open(model.files())?.overlap(&test, &names);
    if learners > 0 {
        return Ok(leak(
            rows,
            format!(
                "{learners} test learners have the names of learners that the model was trained on, so \
             the scores may be too high; if they are other people, give them other names"
            ),
        ));
    }

    let training = model.files().join(TRAINING_DIR);
    let Some(entity) = splitting.held_out_entity().filter(|_| training.exists()) else {
        return Ok(None);
    };
    let theirs = Vocabulary::open(&training)?;
    let ours = Vocabulary::open(&dataset.split(SplitName::Train))?;
    let ids = match entity {
        Entity::Item => &test.columns.item,
        Entity::Concept => &test.columns.concept,
    };
    let asked = test.targets().filter(|&row| (ids[row] as usize) < names.of(entity).len());
    let asked = asked.map(|row| names.of(entity).get(ids[row] as usize));
    let has = |known: &Vocabulary, name| known.of(entity).find(name).is_some();
    let seen = Vec::from_iter(asked.filter(|name| has(&theirs, name) && !has(&ours, name)));
    let (count, plural) = (BTreeSet::from_iter(&seen).len(), entity.plural());
    let message = format!(
        "the model was trained on {count} of the {plural} that the test rows hold out as unseen; \
         if they are other {plural}, give them other names"
    );
    Ok(leak(seen.len(), message).filter(|_| count > 0))
}

/// Whether the model has learned from answers that came after some of the test rows.
pub fn knows_later_dates(model: &ModelFolder, dataset: &Dataset) -> Result<bool> {
    let test = Split::open(&dataset.split(SplitName::Test))?;
    let last = model.manifest.training.as_ref().and_then(|training| training.last_time);
    let mut times = test.targets().filter_map(|row| test.columns.time.get(row));
    Ok(last.is_some_and(|last| times.any(|&time| time < last)))
}
