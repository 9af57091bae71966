//! The user's own REST API and the scenario's web pages, at their real URLs.
