//! Renders results as text, JSON, JUnit, Markdown and HTML. It decides no verdict.
