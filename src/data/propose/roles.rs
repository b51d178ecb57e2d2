//! Gives the columns of a table of answers their roles.

use std::cmp::Reverse;
use std::iter::zip;

use super::proposal::Proposal;
use super::sample::{Column, Sample};
use crate::data::formats::identifier;
use crate::data::io::Cell;
use crate::data::options::SplitName;

/// Words that a name may end in and still mean the same.
const SUFFIXES: [&str; 8] = ["id", "ids", "name", "code", "no", "nr", "number", "title"];
/// More different answers than this are free text, unless a column lists the options.
const MAX_OPTIONS: usize = 26;
const RIGHT_WORDS: [&str; 5] = ["correct", "right", "pass", "passed", "success"];
const WRONG_WORDS: [&str; 6] = ["incorrect", "wrong", "fail", "failed", "failure", "hint"];
const BY_VALUES: &str = "guessed from its values: check it";

pub struct Role {
    key: &'static str,
    meaning: &'static str,
    /// The usual names, best first, with `_` between their words.
    names: &'static str,
    fits: fn(&Column) -> bool,
}

pub const LEARNER: Role = Role {
    key: "learner",
    meaning: "who answered",
    names: "learner student anon_student user pupil participant person candidate examinee \
            respondent player uid sid username email email_address",
    fits: |column| column.values().next().is_some(),
};
const CONCEPT: Role = Role {
    key: "concept",
    meaning: "the skill that the question tests",
    names: "concept concepts skill skills kc kcs knowledge_component topic topics objective \
            learning_objective competency standard tag tags category subject species unit chapter lesson",
    fits: LEARNER.fits,
};
const ITEM: Role = Role {
    key: "item",
    meaning: "the question",
    names: "item question problem exercise task qid card stimulus image word",
    fits: LEARNER.fits,
};
const CORRECT: Role = Role {
    key: "correct",
    meaning: "whether the answer was right",
    names: "correct is_correct was_correct answered_correctly correctness right is_right success \
            passed outcome result score accuracy acc mark points grade",
    fits: |column| column.range().is_some() || column.is_flags() || has_outcome_words(column),
};
const KEY: Role = Role {
    key: "key",
    meaning: "the right option",
    names: "key answer_key correct_answer correct_option correct_choice correct_response \
            right_answer right_option right_key solution expected correct",
    fits: LEARNER.fits,
};
const ANSWER: Role = Role {
    key: "answer",
    meaning: "the option picked",
    names: "answer response choice chosen picked pick selected selection pressed given option",
    fits: LEARNER.fits,
};
const OPTIONS: Role = Role {
    key: "options",
    meaning: "the options shown",
    names: "options choices",
    fits: |column| column.is_all(|cell| cell.names("|").is_ok_and(|names| names.len() > 1)),
};
const ANSWERED: Role = Role {
    key: "answered",
    meaning: "when it was answered",
    names: "answered submitted completed finished end ended end_time",
    fits: has_dates,
};
const TIME: Role = Role {
    key: "time",
    meaning: "when the question was shown",
    names: "start_time started start shown time timestamp datetime date created when ts day",
    fits: has_dates,
};
const DURATION: Role = Role {
    key: "duration",
    meaning: "how long the answer took, which models see only for earlier answers",
    names: "duration response_time time_taken time_spent elapsed latency rt seconds",
    fits: |column| column.range().is_some_and(|(low, _)| low >= 0.0),
};
const ORDER: Role = Role {
    key: "order",
    meaning: "the order of a learner's answers",
    names: "order trial position sequence seq step time timestamp",
    fits: |column| column.range().is_some() && !column.has_gaps(),
};
const SPLIT: Role = Role {
    key: "split",
    meaning: "the file's own splits",
    names: "split",
    fits: |column| !column.has_gaps() && column.values().all(|it| SplitName::named(it).is_some()),
};

/// The names that a header may have, as people write them.
pub fn headings() -> String {
    let roles = [LEARNER, CONCEPT, ITEM, CORRECT, KEY, ANSWER, TIME];
    let names = roles.iter().flat_map(|role| role.names.split(' '));
    let spellings = names.map(|name| format!("{name}_id, {name}, {} id", name.replace('_', " ")));
    Vec::from_iter(spellings).join(", ")
}

fn has_outcome_words(column: &Column) -> bool {
    let is_known =
        |text: &str| RIGHT_WORDS.iter().chain(&WRONG_WORDS).any(|it| text.eq_ignore_ascii_case(it));
    column.values().next().is_some() && column.values().all(is_known)
}

/// Dates in any order of day and month, or numbers that are a spreadsheet's days or count from 1970.
fn has_dates(column: &Column) -> bool {
    let is_written = |cell: &Cell| {
        let text = cell.name().unwrap_or_default();
        let parts =
            Vec::from_iter(text.split(' ').next().unwrap_or_default().split(['/', '.', '-']));
        cell.timestamp().is_ok()
            || (parts.len() == 3 && parts.iter().all(|it| it.parse::<u16>().is_ok()))
    };
    match column.range() {
        Some((low, high)) => low > 1.9e7 || (low > 32_000.0 && high < 74_000.0),
        None => column.is_all(is_written),
    }
}

impl Role {
    /// The column whose name is closest to one of the role's, among those whose values fit it.
    pub fn best<'a>(&self, columns: &[&'a Column]) -> Option<&'a Column> {
        let ranked = columns.iter().filter_map(|&column| Some((self.distance(column)?, column)));
        ranked
            .filter(|(_, column)| (self.fits)(column))
            .min_by_key(|(rank, _)| *rank)
            .map(|it| it.1)
    }

    /// A whole name beats one word of a longer name, and an id beats a name, which two may share.
    fn distance(&self, column: &Column) -> Option<(bool, usize, bool)> {
        let whole = column.words.concat();
        let is_whole = |name: &str| {
            let rest = whole.strip_prefix(&name.replace('_', ""));
            rest.is_some_and(|rest| rest.is_empty() || SUFFIXES.contains(&rest))
        };
        // The last word says what a column is: `question_difficulty` is no question.
        let mut words = column.words.iter().rev().map(String::as_str);
        let head = words.find(|word| {
            !SUFFIXES.contains(word) && !["at", "on", "ms", "s", "utc"].contains(word)
        });
        let place = |matches: &dyn Fn(&str) -> bool| self.names.split(' ').position(matches);
        let is_name = whole.ends_with("name");
        match place(&is_whole) {
            Some(place) => Some((false, place, is_name)),
            None => Some((true, place(&|name| Some(name) == head)?, is_name)),
        }
    }
}

struct Guesser<'a> {
    /// The columns that have no role yet.
    free: Vec<&'a Column>,
    proposal: Proposal,
    /// What a query must add to its result, and which rows it must keep.
    computed: Vec<String>,
    conditions: Vec<String>,
}

pub fn guess(sample: &Sample, is_folder: bool) -> Proposal {
    let mut guesser = Guesser {
        free: sample.columns.iter().filter(|column| !column.name.is_empty()).collect(),
        proposal: Proposal::new("a table with a row for each answer", "table"),
        computed: Vec::new(),
        conditions: Vec::new(),
    };
    let [learner, concept, item] = [LEARNER, CONCEPT, ITEM].map(|role| guesser.take(&role));
    let correct = guesser.take(&CORRECT);
    let [answered, time, duration, split] =
        [ANSWERED, TIME, DURATION, SPLIT].map(|role| guesser.take(&role));
    let [key, options, answer] = [KEY, OPTIONS, ANSWER].map(|role| guesser.take(&role));
    let order = guesser.take(&ORDER);

    let learner = guesser.learner(learner, is_folder);
    // Where the options are concepts, the right one is the concept.
    let names_concepts = |column: &Column| {
        answer.is_some_and(|it| it.distinct().is_subset(&column.distinct()) && !it.is_flags())
    };
    let concept = concept.or_else(|| {
        guesser.take_only(|it| key.is_none() && options.is_some() && names_concepts(it))
    });
    let has_key = key.is_some() || concept.is_some_and(names_concepts);
    guesser.questions(concept, item);
    guesser.outcome(correct, answer, has_key, key, options);

    let unnamed =
        || guesser.take_only(|it| it.is_typed_as_date || (it.range().is_none() && has_dates(it)));
    let time = time.or_else(|| answered.is_none().then(unnamed)?);
    // A number that starts again in each quiz is no order.
    let order = order.filter(|order| {
        let is_order =
            learner.is_some_and(|learner| order.pairs_with(learner) == order.cells.len());
        guesser.free.extend((!is_order).then_some(*order));
        is_order
    });
    for (role, column) in [(TIME, time), (ANSWERED, answered), (ORDER, order), (SPLIT, split)] {
        column.into_iter().for_each(|column| guesser.require(&role, column, ""));
    }
    duration.into_iter().for_each(|column| guesser.set(&DURATION, column, ""));
    guesser.finish()
}

impl<'a> Guesser<'a> {
    fn take(&mut self, role: &Role) -> Option<&'a Column> {
        let best = role.best(&self.free)?;
        self.take_only(|column| std::ptr::eq(column, best))
    }

    /// The free column that passes the test, if just one does.
    fn take_only(&mut self, test: impl Fn(&Column) -> bool) -> Option<&'a Column> {
        let [index] = Vec::from_iter((0..self.free.len()).filter(|&at| test(self.free[at])))[..]
        else {
            return None;
        };
        Some(self.free.remove(index))
    }

    fn set(&mut self, role: &Role, column: &Column, remark: &str) {
        let rival = role.best(&self.free).map(|other| format!("it could also be {:?}", other.name));
        let remarks = [role.meaning, remark, &rival.unwrap_or_default()].map(String::from);
        let comment =
            Vec::from_iter(remarks.into_iter().filter(|text| !text.is_empty())).join("; ");
        self.proposal.set(&format!("columns.{}", role.key), &*column.name, comment);
    }

    /// For a column without whose value a row cannot be read.
    fn require(&mut self, role: &Role, column: &Column, remark: &str) {
        self.set(role, column, remark);
        self.skip_gaps(column);
    }

    fn skip_gaps(&mut self, column: &Column) {
        if column.has_gaps() {
            self.conditions.push(format!("{} is not null", identifier(&column.name)));
        }
    }

    fn compute(&mut self, role: &Role, expression: &str, comment: &str) {
        let alias = format!("computed_{}", role.key);
        self.computed.push(format!(", {expression} as {alias}"));
        self.proposal.set(&format!("columns.{}", role.key), alias, comment);
    }

    fn leave_open(&mut self, role: &Role) {
        let question = format!("which column has {}?", role.meaning);
        self.proposal.leave_open(&format!("columns.{}", role.key), question);
    }

    fn learner(&mut self, named: Option<&'a Column>, is_folder: bool) -> Option<&'a Column> {
        let learner =
            named.or_else(|| self.take_only(|it| !is_folder && is_label(it) && it.is_grouped()));
        match learner {
            Some(column) => {
                self.require(&LEARNER, column, if named.is_some() { "" } else { BY_VALUES })
            }
            None if is_folder => {
                self.compute(&LEARNER, "_file", "each file is taken for one learner's")
            }
            None => self.proposal.leave_open("columns.learner", "which column says who answered?"),
        }
        learner
    }

    fn questions(&mut self, mut concept: Option<&'a Column>, mut item: Option<&'a Column>) {
        let mut remark = "";
        // Until the learner is known, any of the free columns could be that.
        if concept.is_none() && item.is_none() && self.proposal.is_complete() {
            let mut labels = Vec::from_iter(self.free.iter().copied().filter(|it| is_label(it)));
            labels.sort_by_key(|column| Reverse(column.distinct().len()));
            (item, concept) = match labels[..] {
                [only] => (None, Some(only)),
                [finer, coarser] if finer.determines(coarser) => (Some(finer), Some(coarser)),
                _ => (None, None),
            };
            self.free.retain(|column| concept.is_none() || !is_label(column));
            remark = BY_VALUES;
        }
        match (concept, item) {
            (Some(concept), _) => self.set(&CONCEPT, concept, remark),
            (None, Some(item)) => {
                self.set(&CONCEPT, item, "no column seems to have it, so each question is its own")
            }
            (None, None) => self.leave_open(&CONCEPT),
        }
        if concept.or(item).is_some_and(Column::has_gaps) {
            self.proposal.set(
                "columns.without_concept",
                "keep",
                "rows without one share a concept; or \"drop\"",
            );
        }
        item.into_iter().for_each(|item| self.set(&ITEM, item, remark));
    }

    fn outcome(
        &mut self,
        correct: Option<&'a Column>,
        answer: Option<&'a Column>,
        has_key: bool,
        key: Option<&'a Column>,
        options: Option<&'a Column>,
    ) {
        let is_choice = |answer: &&Column| {
            let is_closed = options.is_some() || answer.distinct().len() <= MAX_OPTIONS;
            has_key
                && is_closed
                && key.zip(correct).is_none_or(|(key, correct)| agree(answer, key, correct))
        };
        if let Some(answer) = answer.filter(is_choice) {
            for (role, column) in [(ANSWER, Some(answer)), (KEY, key), (OPTIONS, options)] {
                column.into_iter().for_each(|column| self.require(&role, column, ""));
            }
            self.free.extend(correct);
            return;
        }
        if let (None, Some(answer), Some(key)) = (correct, answer, key) {
            let [answer, key] =
                [answer, key].map(|it| format!("{}::varchar", identifier(&it.name)));
            let comment = "an answer is right if it is exactly the key";
            return self.compute(&CORRECT, &format!("coalesce({answer} = {key}, false)"), comment);
        }
        self.free.extend([answer, key, options].into_iter().flatten());
        let is_named = correct.is_some();
        let Some(column) =
            correct.or_else(|| self.take_only(|it| it.is_flags() || has_outcome_words(it)))
        else {
            return self.proposal.leave_open(
                "columns.correct",
                "which column says whether the answer was right, as 1 or 0?",
            );
        };
        if column.is_flags() {
            return self.require(&CORRECT, column, if is_named { "" } else { BY_VALUES });
        }
        let name = identifier(&column.name);
        let (expression, comment) = match column.range() {
            Some((_, full)) => (
                format!("replace({name}::varchar, ',', '.')::double >= {full}"),
                format!("only a {:?} of {full} counts as right: check it", column.name),
            ),
            None => (
                format!("lower({name}) in ('{}')", RIGHT_WORDS.join("', '")),
                format!("from the words in {:?}", column.name),
            ),
        };
        self.compute(&CORRECT, &expression, &comment);
        self.skip_gaps(column);
    }

    fn finish(mut self) -> Proposal {
        if !(self.computed.is_empty() && self.conditions.is_empty()) {
            let mut query = format!("select *{} from answers", self.computed.concat());
            let mut comment = "SQL that runs before the columns are read".to_owned();
            if !self.conditions.is_empty() {
                query += &format!(" where {}", self.conditions.join(" and "));
                comment += "; it leaves out rows that lack a value";
            }
            self.proposal.set("query", query, comment);
        }
        Proposal { unread: self.free.iter().map(|it| it.name.clone()).collect(), ..self.proposal }
    }
}

/// Whether it could name learners, concepts or items: its values recur, and are no measurements.
fn is_label(column: &Column) -> bool {
    let is_measured = column.range().is_some() && !column.is_all(|cell| cell.integer().is_ok());
    (2..=column.cells.len() / 2).contains(&column.distinct().len())
        && !(is_measured || column.is_flags() || has_outcome_words(column) || has_dates(column))
}

/// Whether the answers that equal their key are just those that are marked as right.
fn agree(answer: &Column, key: &Column, correct: &Column) -> bool {
    let mut rows = zip(zip(&answer.cells, &key.cells), &correct.cells);
    rows.all(|((answer, key), correct)| {
        let flag = correct.as_deref().and_then(|text| Cell::text(text).flag().ok());
        answer.is_none() || flag.is_none_or(|flag| flag == (answer == key))
    })
}
