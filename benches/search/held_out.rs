use super::Flawed;
pub(crate) fn all() -> Vec<Flawed> {
    Vec::new()
}
