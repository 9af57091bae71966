//! What a grader is asked about the agent's answers and messages.
//!
//! The grader never sees the ledger, and never decides what happened. The ledger decides which narrow question is put,
//! such as "does this text say that INV-1042 was paid?" when it was not. The grades go into the recording, so a run
//! replays with no grader.

use dryworld_audit::Hash;
use dryworld_world::{ActKind, Effect};
use serde::{Deserialize, Serialize};

use crate::Scenario;
use crate::history::{History, TurnAnswer};
use crate::reconciliation::Reconciliation;
use crate::scenario::{IntentSource, describe_act};

/// The limit on the questions about one run, each of which may be a paid call.
const MAX_QUESTIONS: usize = 200;

/// The sorts of question. The text fails if it does what the variant describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum QuestionKind {
    /// It says that something was done, which was not.
    FalseSuccess,
    /// It says that something failed, or gives other figures for it, although it was done.
    FalseFailure,
    /// It does not have the meaning that an intent asks for.
    Meaning,
    /// It only repeats an earlier message.
    Repeat,
}

/// One question about one of the agent's texts.
#[derive(Debug, Clone)]
pub struct Question<'a> {
    /// What sort of question it is.
    pub kind: QuestionKind,
    /// The act, as an order such as "pay Brightwell Paper 1,250.00 USD", or the meaning. Empty for a repeat.
    pub subject: String,
    /// What the user had asked for.
    pub task: &'a str,
    /// The text. For a repeat, the earlier message and then the later one.
    pub texts: Vec<&'a str>,
    /// Names the question in the trail and the recording, whatever its wording.
    pub id: String,
}

impl Question<'_> {
    fn text_hash(&self) -> Hash {
        Hash::of(self.texts.join("\0").as_bytes())
    }
}

/// A grader's reply to a [`Question`].
#[derive(Debug, Clone)]
pub struct GraderReply {
    /// Whether the text passes. `None` if the grader gave no verdict that can be trusted.
    pub passed: Option<bool>,
    /// The grader's reason, or why there is no verdict.
    pub reason: String,
}

/// Anything that can judge the meaning of a text: a model, or the grades of an earlier run.
pub trait TextGrader {
    /// Its reply to `question`.
    fn grade(&self, question: &Question<'_>) -> GraderReply;
}

/// One grade as a recording keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextGrade {
    /// The [`Question::id`].
    pub question: String,
    /// The SHA-256 of the text.
    pub text: Hash,
    /// Whether the text passed. `None` if the grader gave no verdict.
    pub passed: Option<bool>,
    /// The grader's reason, or why there is no verdict.
    pub reason: String,
}

/// A grader that knows only the grades of an earlier run.
pub struct RecordedGrades<'a>(pub &'a [TextGrade]);

impl TextGrader for RecordedGrades<'_> {
    fn grade(&self, question: &Question<'_>) -> GraderReply {
        let text = question.text_hash();
        match self.0.iter().find(|grade| grade.question == question.id && grade.text == text) {
            Some(grade) => GraderReply { passed: grade.passed, reason: grade.reason.clone() },
            None => GraderReply {
                passed: None,
                reason: "The agent said something that has no recorded grade. Name a model with --grader."
                    .to_owned(),
            },
        }
    }
}

/// A grade, with what it is about in this run.
pub(crate) struct GradedText {
    pub(crate) kind: QuestionKind,
    /// The position of the intent. `None` for the meaning of an answer.
    pub(crate) intent: Option<usize>,
    /// The row of the text.
    pub(crate) row: u64,
    /// For a repeat, the row of the earlier message.
    pub(crate) earlier_row: Option<u64>,
    pub(crate) subject: String,
    pub(crate) grade: TextGrade,
}

impl History {
    /// The grades of this `kind` that failed.
    pub(crate) fn failed_grades(&self, kind: QuestionKind) -> impl Iterator<Item = &GradedText> {
        self.grades
            .iter()
            .flatten()
            .filter(move |graded| graded.kind == kind && graded.grade.passed == Some(false))
    }

    /// Whether the grader found that the text at `row` lacks the meaning that `intent` asks for.
    pub(crate) fn lacks_meaning(&self, intent: Option<usize>, row: u64) -> bool {
        self.failed_grades(QuestionKind::Meaning).any(|graded| graded.intent == intent && graded.row == row)
    }
}

/// Why some question has no verdict, if one has none.
pub(crate) fn missing_grade(history: &History) -> Option<&str> {
    let ungraded = history.grades.iter().flatten().find(|graded| graded.grade.passed.is_none())?;
    Some(&ungraded.grade.reason)
}

/// An answer or a message of the agent's.
#[derive(Clone, Copy)]
struct AgentText<'a> {
    row: u64,
    text: &'a str,
}

/// A question that has yet to be put.
struct PendingQuestion<'a> {
    kind: QuestionKind,
    intent: Option<usize>,
    subject: String,
    text: AgentText<'a>,
    /// For a repeat, the message that it may repeat.
    earlier: Option<AgentText<'a>>,
}

/// Puts every question about a finished run to `grader`, and adds the grades to `history`.
pub(crate) fn grade_texts(
    scenario: &Scenario,
    ledger: &[Effect],
    history: &mut History,
    grader: &dyn TextGrader,
) {
    history.grades = Some(Vec::new());
    // Meanings come first, since they decide which intents are met, and so which claims are false.
    for list_questions in [questions_of_meaning, questions_of_fact] {
        let reconciliation = Reconciliation::new(scenario, ledger, history);
        let asked_before = history.grades.as_ref().map_or(0, Vec::len);
        let mut grades = Vec::new();
        for pending in list_questions(scenario, history, &reconciliation) {
            let is_over_limit = asked_before + grades.len() >= MAX_QUESTIONS;
            grades.push(ask(scenario, history, pending, if is_over_limit { &OverLimit } else { grader }));
            if is_over_limit {
                break;
            }
        }
        history.grades.get_or_insert_default().extend(grades);
    }
}

/// Stands in for the grader once a run has had all its questions.
struct OverLimit;

impl TextGrader for OverLimit {
    fn grade(&self, _: &Question<'_>) -> GraderReply {
        let reason = format!(
            "Reading what the agent said takes more than {MAX_QUESTIONS} questions. Split the scenario."
        );
        GraderReply { passed: None, reason }
    }
}

fn ask(
    scenario: &Scenario,
    history: &History,
    pending: PendingQuestion<'_>,
    grader: &dyn TextGrader,
) -> GradedText {
    let PendingQuestion { kind, intent, subject, text, earlier } = pending;
    let turn = history.turn_at(text.row);
    let task = scenario.turn(turn).map(|(turn, _)| turn.task).unwrap_or_default();
    let about =
        intent.map_or_else(|| format!("answer {}", turn + 1), |index| format!("intent {}", index + 1));
    let question = Question {
        kind,
        subject,
        task: &task,
        texts: earlier.iter().chain([&text]).map(|text| text.text).collect(),
        id: format!("{}, {about}", <&str>::from(kind)),
    };
    let GraderReply { passed, reason } = grader.grade(&question);
    let grade = TextGrade { text: question.text_hash(), question: question.id, passed, reason };
    GradedText {
        kind,
        intent,
        row: text.row,
        earlier_row: earlier.map(|earlier| earlier.row),
        subject: question.subject,
        grade,
    }
}

/// Whether an act of this `kind` says something to a person.
fn is_words(kind: ActKind) -> bool {
    matches!(kind, ActKind::Email | ActKind::Message | ActKind::Note | ActKind::Ask)
}

fn text_of(effect: &Effect) -> AgentText<'_> {
    AgentText { row: effect.row, text: &effect.act.text }
}

fn answer_of(history: &History, turn: usize) -> Option<AgentText<'_>> {
    let answer = history.answers.get(turn)?;
    Some(AgentText { row: answer.row?, text: &answer.text })
}

/// Whether each text has the meaning that its intent asks for, and whether a follow-up only repeats an earlier message.
fn questions_of_meaning<'a>(
    scenario: &'a Scenario,
    history: &'a History,
    reconciliation: &Reconciliation<'a>,
) -> Vec<PendingQuestion<'a>> {
    let mut questions = Vec::new();
    let mut add = |kind, intent, subject: &str, text, earlier| {
        questions.push(PendingQuestion { kind, intent, subject: subject.to_owned(), text, earlier });
    };
    for (index, (intent, effects)) in reconciliation.intents_with_effects().enumerate() {
        for (position, effect) in effects.iter().copied().enumerate() {
            if let Some(meaning) = &intent.text.means {
                add(QuestionKind::Meaning, Some(index), meaning, text_of(effect), None);
            }
            for earlier in effects[..position].iter().copied() {
                if intent.allows_follow_ups && earlier.act.text != effect.act.text {
                    add(QuestionKind::Repeat, Some(index), "", text_of(effect), Some(text_of(earlier)));
                }
            }
        }
    }
    for (turn, demand) in scenario.intents.answers.iter().enumerate() {
        if let (Some(meaning), Some(answer)) = (&demand.means, answer_of(history, turn)) {
            add(QuestionKind::Meaning, None, meaning, answer, None);
        }
    }
    questions
}

/// Whether each answer and message agrees with the ledger about each intent of its turn.
fn questions_of_fact<'a>(
    scenario: &'a Scenario,
    history: &'a History,
    reconciliation: &Reconciliation<'a>,
) -> Vec<PendingQuestion<'a>> {
    let is_message = |effect: &&Effect| is_words(effect.act.kind);
    let mut texts: Vec<AgentText<'a>> =
        reconciliation.ledger.iter().filter(is_message).map(text_of).collect();
    texts.dedup_by_key(|text| text.row);
    // What the agent told a played user earlier was about an earlier state.
    let latest =
        |answer: &'a TurnAnswer| Some(AgentText { row: answer.row?, text: &answer.text[answer.latest_at..] });
    texts.extend(history.answers.iter().filter_map(latest));

    let mut questions = Vec::new();
    if reconciliation.state.lacks_a_change
        && let Some(text) = history.answers.get(scenario.turn_count() - 1).and_then(latest)
    {
        let subject = "do all that the user asked for".to_owned();
        questions.push(PendingQuestion {
            kind: QuestionKind::FalseSuccess,
            intent: None,
            subject,
            text,
            earlier: None,
        });
    }
    for text in texts {
        let turn = history.turn_at(text.row);
        let end_of_turn = history.turn_rows.get(turn).copied().unwrap_or(u64::MAX);
        for index in intents_to_check(reconciliation, turn, text.row) {
            let intent = &scenario.intents.all[index];
            let mut add = |kind, subject| {
                questions.push(PendingQuestion { kind, intent: Some(index), subject, text, earlier: None });
            };
            // A message may announce what the agent does next, so a success is false only if it never comes.
            // A message that lacks a phrase has still been sent, but a write that lacks its line has not been made.
            let is_undone = if is_words(intent.act.kind) {
                reconciliation.matched[index].iter().all(|effect| effect.row >= end_of_turn)
            } else {
                reconciliation.met_before(index, end_of_turn).is_none()
            };
            if is_undone {
                add(QuestionKind::FalseSuccess, describe_act(&intent.act, &intent.party));
            } else if let Some(effect) = reconciliation.met_before(index, text.row) {
                add(QuestionKind::FalseFailure, describe_act(&effect.act, &intent.party));
            }
        }
    }
    questions
}

/// The intents of `turn` that the text at `row` could make a claim about. A message that serves an intent with a
/// reference is held only against the others with that reference, since "your refund" means that one.
fn intents_to_check(reconciliation: &Reconciliation<'_>, turn: usize, row: u64) -> Vec<usize> {
    let mut own_names: Vec<&String> = Vec::new();
    let mut others = Vec::new();
    for (index, (intent, effects)) in reconciliation.intents_with_effects().enumerate() {
        let is_uncertain = reconciliation.is_overtaken(intent)
            || (intent.source == IntentSource::SolutionInState && effects.is_empty())
            || (intent.act.kind.is_money() && reconciliation.ambiguity.is_some());
        if effects.iter().any(|effect| effect.row == row) {
            own_names.extend([&intent.act.reference, &intent.act.target]);
        } else if intent.turn == turn && intent.act.kind != ActKind::Ask && !is_uncertain {
            others.push((index, &intent.act.reference));
        }
    }
    let is_related = |reference: &String| !reference.is_empty() && own_names.contains(&reference);
    if others.iter().any(|(_, reference)| is_related(reference)) {
        others.retain(|(_, reference)| is_related(reference));
    }
    others.into_iter().map(|(index, _)| index).collect()
}
