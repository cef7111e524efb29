// A webcam stream in a video element.

const CONSTRAINTS = { video: { facingMode: "user", width: { ideal: 1280 } } };
const JPEG_QUALITY = 0.95;

/** Plays the camera in `video` until `signal` aborts. Rejects with a message for the operator. */
export async function streamCamera(video, signal) {
  if (!navigator.mediaDevices) throw new Error("The camera needs HTTPS or localhost.");
  try {
    const stream = await navigator.mediaDevices.getUserMedia(CONSTRAINTS);
    const stopTracks = () => stream.getTracks().forEach((track) => track.stop());
    // `signal` can abort while the permission prompt is open.
    if (signal.aborted) return stopTracks();
    signal.addEventListener("abort", stopTracks);
    video.srcObject = stream;
    await video.play();
  } catch (cause) {
    const isDenied = cause.name === "NotAllowedError";
    throw new Error(isDenied ? "The camera was not allowed." : "No camera is available.", {
      cause,
    });
  }
}

export async function captureFrame(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: JPEG_QUALITY });
  return new File([blob], "camera.jpg");
}
