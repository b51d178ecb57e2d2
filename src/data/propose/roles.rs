//! The roles that a column may have, with their usual names.

use super::sample::Column;
use crate::data::options::SplitName;

/// Words that a name may end in and still mean the same.
const SUFFIXES: [&str; 8] = ["id", "ids", "name", "code", "no", "nr", "number", "title"];
const UNITS: [&str; 5] = ["at", "on", "ms", "s", "utc"];

pub struct Role {
    /// Its key in `data.columns`.
    pub key: &'static str,
    pub meaning: &'static str,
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
/// A psychologist's word for the learner, and a teacher's for the concept.
pub const SUBJECT: Role = Role { names: "subject subj", fits: Column::is_grouped, ..LEARNER };
pub const CONCEPT: Role = Role {
    key: "concept",
    meaning: "the skill that the question tests",
    names: "concept concepts skill skills kc kcs knowledge_component topic topics objective \
            learning_objective competency standard strand tag tags category domain subject species \
            unit chapter lesson",
    ..LEARNER
};
pub const ITEM: Role = Role {
    key: "item",
    meaning: "the question",
    names: "item question problem exercise task qid card stimulus image word",
    ..LEARNER
};
pub const QUIZ: Role = Role {
    key: "quiz",
    meaning: "the quiz",
    names: "quiz test exam assessment assignment worksheet homework",
    ..LEARNER
};
pub const CORRECT: Role = Role {
    key: "correct",
    meaning: "whether the answer was right",
    names: "correct is_correct was_correct answered_correctly correctness right is_right success \
            passed outcome result score accuracy acc mark marks points earned grade",
    ..LEARNER
};
pub const FULL_MARKS: Role = Role {
    names: "max_score max_points max_mark max_marks max_grade maximum max out_of possible",
    fits: |column| column.range().is_some(),
    ..CORRECT
};
pub const KEY: Role = Role {
    key: "key",
    meaning: "the right option",
    names: "key answer_key correct_answer correct_option correct_choice correct_response \
            right_answer right_option right_key solution expected correct",
    ..LEARNER
};
pub const ANSWER: Role = Role {
    key: "answer",
    meaning: "the option picked",
    names: "answer response choice chosen picked pick selected selection pressed given option",
    ..LEARNER
};
pub const OPTIONS: Role = Role {
    key: "options",
    meaning: "the options shown",
    names: "options choices",
    fits: |column| column.is_all(|cell| cell.names("|").is_ok_and(|names| names.len() > 1)),
};
pub const ANSWERED: Role = Role {
    key: "answered",
    meaning: "when it was answered",
    names: "answered submitted completed finished end ended end_time",
    ..LEARNER
};
pub const TIME: Role = Role {
    key: "time",
    meaning: "when the question came",
    names: "start_time started start shown time timestamp datetime date created when ts day",
    ..LEARNER
};
pub const DURATION: Role = Role {
    key: "duration",
    meaning: "how long the answer took, which models see only for earlier answers",
    names: "duration response_time time_taken time_spent elapsed latency rt seconds",
    fits: |column| column.range().is_some_and(|(low, _)| low >= 0.0),
};
pub const ORDER: Role = Role {
    key: "order",
    meaning: "the order of a learner's answers",
    names: "order trial position sequence seq step time timestamp",
    fits: |column| column.range().is_some() && !column.has_gaps(),
};
pub const SPLIT: Role = Role {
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

impl Role {
    pub fn setting(&self) -> String {
        format!("columns.{}", self.key)
    }

    /// The columns whose names and values suit the role, best first.
    pub fn matches<'a>(
        &self,
        columns: &[&'a Column],
    ) -> impl Iterator<Item = &'a Column> + use<'a> {
        let mut ranked =
            Vec::from_iter(columns.iter().filter_map(|&it| Some((self.distance(it)?, it))));
        ranked.retain(|(_, column)| (self.fits)(column));
        ranked.sort_by_key(|(distance, _)| *distance);
        ranked.into_iter().map(|(_, column)| column)
    }

    /// A whole name beats one word of a longer name, and an id beats a name.
    fn distance(&self, column: &Column) -> Option<(bool, usize, bool)> {
        let whole = column.words.concat();
        let is_whole = |name: &str| {
            let rest = whole.strip_prefix(&name.replace('_', ""));
            rest.is_some_and(|rest| rest.is_empty() || SUFFIXES.contains(&rest))
        };
        // The last word says what a column is: `question_difficulty` is no question.
        let mut words = column.words.iter().rev().map(String::as_str);
        let head = words.find(|word| !SUFFIXES.contains(word) && !UNITS.contains(word));
        let (mut names, is_name) = (self.names.split(' '), whole.ends_with("name"));
        match names.clone().position(is_whole) {
            Some(place) => Some((false, place, is_name)),
            None => Some((true, names.position(|name| Some(name) == head)?, is_name)),
        }
    }
}
