//! A proposal for a table of answers, while its columns are given their roles.

use super::proposal::Proposal;
use super::roles::Role;
use super::sample::{Column, Sample};

pub struct Draft<'a> {
    /// The columns that have no role yet.
    pub free: Vec<&'a Column>,
    pub proposal: Proposal,
    /// What a query must add to its result, and which rows it must keep.
    computed: Vec<String>,
    conditions: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(sample: &'a Sample) -> Self {
        Self {
            free: sample.columns.iter().filter(|column| !column.name.is_empty()).collect(),
            proposal: Proposal::new("a table with a row for each answer", "table"),
            computed: Vec::new(),
            conditions: Vec::new(),
        }
    }

    pub fn find(&self, role: &Role) -> Option<&'a Column> {
        role.matches(&self.free).next()
    }

    /// The free column that passes the test, if just one does.
    pub fn only(&self, test: impl Fn(&Column) -> bool) -> Option<&'a Column> {
        let mut passing = self.free.iter().copied().filter(|column| test(column));
        passing.next().filter(|_| passing.next().is_none())
    }

    pub fn take(&mut self, role: &Role) -> Option<&'a Column> {
        self.find(role).inspect(|column| self.mark_read(column))
    }

    pub fn mark_read(&mut self, column: &Column) {
        self.free.retain(|free| !std::ptr::eq(*free, column));
    }

    pub fn set(&mut self, role: &Role, column: &Column) {
        self.mark_read(column);
        let rival = self.find(role).map(|other| format!("; it could also be {:?}", other.name));
        self.set_with(role, column, &format!("{}{}", role.meaning, rival.unwrap_or_default()));
    }

    /// For a column whose name does not show its role.
    pub fn guess(&mut self, role: &Role, column: &Column) {
        self.set_with(
            role,
            column,
            &format!("CHECK: from its values, this seems to be {}", role.meaning),
        );
    }

    pub fn set_with(&mut self, role: &Role, column: &Column, comment: &str) {
        self.mark_read(column);
        self.proposal.set(&role.setting(), &*column.name, comment);
    }

    /// Gives a role the value of an SQL expression.
    pub fn compute(&mut self, role: &Role, expression: &str, comment: &str) {
        let alias = format!("computed_{}", role.key);
        self.computed.push(format!(", {expression} as {alias}"));
        self.proposal.set(&role.setting(), alias, comment);
    }

    pub fn leave_open(&mut self, role: &Role, question: &str) {
        self.proposal.leave_open(&role.setting(), question);
    }

    /// Leaves out the rows that have no value in this column.
    pub fn skip_gaps(&mut self, column: &Column) {
        if column.has_gaps() {
            self.conditions.push(format!("{} is not null", column.sql()));
        }
    }

    pub fn finish(mut self) -> Proposal {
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
