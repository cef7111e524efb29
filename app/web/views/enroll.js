// The Enrol view: enrols a photo under a name that the operator types.

import { EnrollForm } from "../components/enroll-form.js";

const root = document.getElementById("enroll");
const form = new EnrollForm(root, {
  placeholder: {
    title: "Ready to enrol",
    text: "Add a photo and a name. A name that is already in use gains another face.",
  },
});

export const enrollView = {
  root,
  role: "enroll",
  slots: [form.slot],
};
