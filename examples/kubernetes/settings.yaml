# Shared by servers and workers. The Secret `regraft` is made by hand: see docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: regraft
data:
  REGRAFT_BLOBS: s3://your-bucket/regraft
  REGRAFT_DRAIN: "20"
  AWS_DEFAULT_REGION: us-east-1
  # For an S3 service other than Amazon's, add AWS_ENDPOINT_URL.
  # Match the pods' CPU request, or torch starts a thread for each core of the node.
  OMP_NUM_THREADS: "2"
