// Operator-facing text for API errors, replacing any `detail` that names request fields.

const ERROR_MESSAGES = {
  timeout: "The request timed out: the server did not answer.",
  unreachable: "The server cannot be reached.",
  unauthorized: "The server needs a valid key. Enter one under Key.",
  forbidden: "Your key does not allow this. Enter another under Key.",
  overloaded: "The server is busy. Wait a moment.",
  storage_unavailable: "The server cannot reach its database.",
  upload_timeout: "The upload was too slow. Try again, or use a smaller photo.",
  no_face: "No face was found. Use a photo that shows the whole face.",
  multiple_faces: "There are several faces. Select the one you mean in the photo.",
  different_person: "This face does not look like the ones already enrolled under that name.",
  unknown_subject: "Nobody of that name is enrolled in this collection.",
  unknown_face: "That face has already been deleted.",
  subject_exists: "Another subject has that name. If they are the same person, use Merge.",
};

// For `invalid_request`, by field.
const FIELD_MESSAGES = {
  metadata: 'Write the metadata as a JSON object of up to 4 KB, such as {"team": "Flight"}.',
  expires_at: "Choose a time in the future.",
};

const QUALITY_LABELS = {
  too_small: "too small",
  blurred: "blurred",
  too_dark: "too dark",
  too_bright: "washed out",
  extreme_pose: "turned away",
  occluded: "partly covered",
  cut_off: "cut off",
  unusual: "unclear",
};

/** `error` is an Error or a problem document. */
export function describeError(error) {
  const fieldMessage = error.code === "invalid_request" ? FIELD_MESSAGES[error.field] : null;
  return fieldMessage ?? ERROR_MESSAGES[error.code] ?? error.detail ?? error.message;
}

export function describeQualityReasons(reasons) {
  const labels = reasons.map((reason) => QUALITY_LABELS[reason] ?? reason);
  return `The face is ${new Intl.ListFormat("en").format(labels)}.`;
}
